id: tryton.set_description
goal: Set the description of a draft supplier invoice.
secrets: [username, password]
writes: true
inputs: {reference: ON-1, description: Roof repairs}
check_with:
  - {reference: CP-10, description: Debit cards}
hints:
  - Financial > Invoices > Supplier Invoices
