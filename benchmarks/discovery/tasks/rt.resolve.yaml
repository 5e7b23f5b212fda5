id: rt.resolve
goal: Resolve a ticket with a comment.
secrets: [username, password]
writes: true
inputs: {ticket_number: "5", comment: Refund was posted}
check_with:
  - {ticket_number: "7", comment: Merchant agreed}
