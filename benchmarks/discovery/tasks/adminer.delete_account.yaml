id: adminer.delete_account
goal: Sign on to System "SQLite 3" and Database "bank.db", and delete an account.
secrets: [username, password]
writes: true
inputs: {account_no: C-1001}
check_with: [{account_no: S-1002}]
outcomes:
  account_not_found: {account_no: S-9999}
