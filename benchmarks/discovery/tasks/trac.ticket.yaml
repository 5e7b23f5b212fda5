id: trac.ticket
goal: Look a ticket up by its number and read its status, owner and amount.
secrets: [username, password]
inputs: {ticket_number: "33"}
outputs:
  status: {type: string, example: assigned}
  owner: {type: string, example: bbirch}
  amount: {type: money, example: "572.55"}
check_with:
  - {ticket_number: "14", expect: {status: accepted, owner: ccedar, amount: "242.90"}}
outcomes:
  ticket_not_found: {ticket_number: "999"}
hints: ["Typing # and the number in the search box opens the ticket."]
