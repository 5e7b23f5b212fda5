id: homebank.add_income
goal: Add an income to an account, and save the file.
writes: true
locale: fr_FR
inputs:
  account: Saving account
  amount: {example: "12.50", type: money}
  memo: Interest 4411
check_with:
- {account: Cheque account, amount: "7.25", memo: Refund 5522}
