id: ledger.enter_lines
goal: Add an AR transaction for a customer, with its lines.
start: /login.pl
secrets: [username, password]
writes: true
only_reads: [Update]
inputs:
  customer: Birch Hardware
  invoice_number: INV-3001
  lines:
    type: table
    columns: {amount: money, account: string, description: string}
    example:
    - {amount: "25.00", account: "4020", description: Fuel}
    - {amount: "3.00", account: "4320", description: Advice}
check_with:
- customer: Alder Bakery
  invoice_number: INV-3002
  lines: [{amount: "1200.50", account: "4030", description: Spare wheel}]
read_back: Search the AR transactions report by the invoice number.
