id: memberdesk.save_pay
description: Move a set amount from checking to savings for each payroll deposit after a date.
inputs:
  member_number: {pattern: '^[0-9]+$'}
  after: {type: date}
  amount: {type: money}
steps:
- id: history
  call: memberdesk.transaction_history
  inputs: {member_number: {$input: member_number}}
- id: each
  for_each: {$output: history.transactions}
  key: [{$row: date}, {$row: description}, {$row: amount}]
  steps:
  - id: transfer
    when:
    - {value: {$row: description}, equals: Payroll deposit}
    - {value: {$row: date}, above: {$input: after}}
    call: memberdesk.transfer
    inputs:
      member_number: {$input: member_number}
      from_account: Checking
      to_account: Savings
      amount: {$input: amount}
  outputs:
    date: {$row: date}
    confirmation: {$output: transfer.confirmation_number}
outputs: {transfers: {$output: each}}
