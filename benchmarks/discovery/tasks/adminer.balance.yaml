id: adminer.balance
goal: Sign on to System "SQLite 3" and Database "bank.db", and read an account's balance.
secrets: [username, password]
inputs: {account_no: S-1001}
outputs: {balance: money}
check_with: [{account_no: S-1002}]
outcomes:
  account_not_found: {account_no: S-9999}
