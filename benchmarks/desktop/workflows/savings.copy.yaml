id: savings.copy
description: Read a member's savings balance in MemberDesk, and enter it as an income in HomeBank.
inputs:
  member_number: {type: string}
steps:
- id: member
  call: memberdesk.savings_balance
  inputs: {member_number: {$input: member_number}}
- id: income
  call: homebank.add_income
  deployment: homebank
  inputs: {account: Saving account, amount: {$output: member.savings_balance}, memo: From MemberDesk}
outputs: {copied: {$output: member.savings_balance}}
