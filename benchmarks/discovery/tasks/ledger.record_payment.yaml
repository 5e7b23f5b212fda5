id: ledger.record_payment
goal: Record a payment on a sales invoice.
start: /login.pl
secrets: [username, password]
writes: true
inputs:
  invoice_number: INV-2001
  paid_on: {example: "2024-03-15", type: date, format: "%m-%d-%Y"}
  source: CHK-501
  amount: {example: "110.00", type: money}
check_with: [{invoice_number: INV-2002, paid_on: "2024-03-18", source: CHK-502, amount: "42.25"}]
outcomes:
  invoice_not_found: {invoice_number: INV-9999}
