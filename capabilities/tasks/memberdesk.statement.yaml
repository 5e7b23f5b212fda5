id: memberdesk.statement
goal: Search for a member by member number and download the statement.
start: /
secrets: [username, password]
inputs:
  member_number: {example: "12345", pattern: "^[0-9]+$", description: The member's number.}
outputs:
  statement: file
check_with:
  - member_number: "67890"
outcomes:
  member_not_found:
    member_number: "99999"
