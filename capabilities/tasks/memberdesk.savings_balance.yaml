id: memberdesk.savings_balance
goal: Search for a member by member number and read the savings balance, the status and the as-of date.
start: /
secrets: [username, password]
inputs:
  member_number: {example: "12345", pattern: "^[0-9]+$", description: The member's number.}
outputs:
  savings_balance: money
  status: string
  as_of: date
check_with:
  - member_number: "67890"
  - member_number: "24680"
outcomes:
  member_not_found:
    member_number: "99999"
  no_savings_account:
    member_number: "13579"
  permission_denied:
    member_number: "55555"
