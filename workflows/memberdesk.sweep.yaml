id: memberdesk.sweep
description: Move each listed amount from savings to checking, for members who are active.
inputs:
  members: {type: table, columns: {number: string, amount: money}}
steps:
- id: each
  for_each: {$input: members}
  key: {$row: number}
  steps:
  - id: member
    call: memberdesk.savings_balance
    inputs: {member_number: {$row: number}}
    outcomes: [member_not_found, no_savings_account]
  - id: transfer
    when: {value: {$output: member.status}, equals: Active}
    call: memberdesk.transfer
    inputs:
      member_number: {$row: number}
      from_account: Savings
      to_account: Checking
      amount: {$row: amount}
  outputs:
    number: {$row: number}
    confirmation: {$output: transfer.confirmation_number}
outputs: {transfers: {$output: each}}
