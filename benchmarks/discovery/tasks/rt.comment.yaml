id: rt.comment
goal: Add a comment to a ticket.
secrets: [username, password]
writes: true
inputs:
  ticket_number: "4"
  comment: "Called the member.\nThe card was found."
check_with:
  - {ticket_number: "13", comment: Merchant agreed}
