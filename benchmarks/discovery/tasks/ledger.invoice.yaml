id: ledger.invoice
goal: Find a sales invoice among the AR transactions and read its customer and amount.
start: /login.pl
secrets: [username, password]
inputs: {invoice_number: INV-2001}
outputs: {customer: string, amount: money}
check_with: [{invoice_number: INV-2002}]
outcomes:
  invoice_not_found: {invoice_number: INV-9999}
