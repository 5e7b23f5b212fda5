id: adminer.set_balance
goal: Sign on to System "SQLite 3" and Database "bank.db", and set an account's balance.
secrets: [username, password]
writes: true
inputs:
  account_no: S-1001
  balance: {example: "1300.50", type: money}
check_with: [{account_no: S-1002, balance: "900.25"}]
outcomes:
  account_not_found: {account_no: S-9999}
