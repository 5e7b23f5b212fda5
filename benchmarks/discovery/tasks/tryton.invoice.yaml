id: tryton.invoice
goal: Read a supplier invoice's party, total and state by its reference.
secrets: [username, password]
inputs: {reference: AA-1001}
outputs: {party: string, total: money, state: string}
check_with:
  - {reference: CP-9}
outcomes:
  invoice_not_found: {reference: ZZ-404}
hints:
  - Financial > Invoices > Supplier Invoices > All
