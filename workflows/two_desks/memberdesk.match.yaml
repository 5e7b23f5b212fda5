# It needs a second MemberDesk (python -m mockapp --port 8812), and deployments/second_desk.yaml holding:
#   base_url: http://127.0.0.1:8812
id: memberdesk.match
description: Read a member's savings here, and move as much from savings to checking at the second desk.
inputs:
  member_here: {pattern: '^[0-9]+$'}
  member_there: {pattern: '^[0-9]+$'}
steps:
- id: here
  call: memberdesk.savings_balance
  inputs: {member_number: {$input: member_here}}
- id: there
  deployment: second_desk
  call: memberdesk.transfer
  inputs:
    member_number: {$input: member_there}
    from_account: Savings
    to_account: Checking
    amount: {$output: here.savings_balance}
outputs: {confirmation: {$output: there.confirmation_number}}
