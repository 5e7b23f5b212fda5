id: tryton.vendor_invoices
goal: Read the supplier invoices that a search for a vendor's name finds.
secrets: [username, password]
inputs: {vendor: Brightline Power}
outputs:
  invoices:
    type: table
    columns: {reference: string, party: string, total: money}
check_with:
  - {vendor: Cobalt Printing}
hints:
  - Financial > Invoices > Supplier Invoices > All
