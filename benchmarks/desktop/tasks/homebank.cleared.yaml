id: homebank.cleared
goal: Open an account, and read its cleared balance.
locale: fr_FR
inputs:
  account: Saving account
outputs:
  balance: money
check_with:
- {account: Cheque account}
