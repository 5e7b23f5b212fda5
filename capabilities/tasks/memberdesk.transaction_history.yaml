id: memberdesk.transaction_history
goal: Search for a member by member number and read the transaction history.
start: /
secrets: [username, password]
inputs:
  member_number: {example: "12345", pattern: "^[0-9]+$", description: The member's number.}
outputs:
  transactions:
    type: table
    columns: {date: date, description: string, amount: money}
    max_pages: 10
check_with:
  - member_number: "67890"
  - member_number: "24680"
outcomes:
  member_not_found:
    member_number: "99999"
