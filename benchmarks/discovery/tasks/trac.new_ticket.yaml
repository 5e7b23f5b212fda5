id: trac.new_ticket
goal: Create a new ticket with a summary, a component and an amount, and read its number.
secrets: [username, password]
writes: true
inputs:
  summary: Cheque returned unpaid
  component: Loans
  amount: {example: "64.20", type: money}
outputs: {ticket_number: integer}
check_with:
  - {summary: Statement not received, component: Wires, amount: "12.75"}
