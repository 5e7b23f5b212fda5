id: homebank.balance
goal: Read an account's reconciled balance, by the account's name.
locale: fr_FR
inputs:
  account: Cheque account
outputs:
  reconciled_balance: money
check_with:
- {account: Saving account}
outcomes:
  account_not_found: {account: Holiday fund}
