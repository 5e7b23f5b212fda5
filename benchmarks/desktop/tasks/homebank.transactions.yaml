id: homebank.transactions
goal: Read an account's transactions.
locale: fr_FR
inputs:
  account: Saving account
outputs:
  transactions:
    type: table
    columns:
      date: {type: date, format: '%m/%d/%y'}
      payee: {type: string, optional: true}
      expense: {type: money, optional: true}
      income: {type: money, optional: true}
      memo: {type: string, optional: true}
check_with:
- {account: Cheque account}
