id: memberdesk.top_up
description: Move an amount from savings to checking or, if savings cannot cover it, report their balance.
inputs:
  member_number: {pattern: '^[0-9]+$'}
  amount: {type: money}
steps:
- id: transfer
  call: memberdesk.transfer
  inputs:
    member_number: {$input: member_number}
    from_account: Savings
    to_account: Checking
    amount: {$input: amount}
  outcomes: [insufficient_funds]
- id: savings
  when: {outcome: transfer.insufficient_funds}
  call: memberdesk.savings_balance
  inputs: {member_number: {$input: member_number}}
outputs:
  confirmation: {$output: transfer.confirmation_number}
  available: {$output: savings.savings_balance}
