id: memberdesk.transfer
goal: Transfer funds between a member's accounts and read the confirmation number.
start: /
secrets: [username, password]
writes: true
inputs:
  member_number: {example: "12345", pattern: "^[0-9]+$", description: The member's number.}
  from_account: {example: Savings, type: enum, values: [Savings, Checking]}
  to_account: {example: Checking, type: enum, values: [Savings, Checking]}
  amount: {example: "25.00", type: money}
outputs:
  confirmation_number: string
check_with:
  - {member_number: "67890", from_account: Checking, to_account: Savings, amount: "1040.10"}
outcomes:
  member_not_found:
    member_number: "99999"
  insufficient_funds:
    amount: "900000.00"
    after_write: true
