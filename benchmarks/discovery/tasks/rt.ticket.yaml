id: rt.ticket
goal: Search for a ticket by its number and read its status, queue and amount.
secrets: [username, password]
inputs: {ticket_number: "33"}
outputs:
  status: {type: string, example: new}
  queue: {type: string, example: Disputes}
  amount: {type: money, example: "572.55"}
check_with:
  - {ticket_number: "64", expect: {status: open, queue: Wires, amount: "502.00"}}
outcomes:
  ticket_not_found: {ticket_number: "9999"}
