id: memberdesk.balance
goal: How much does a member have in savings, and is the membership active?
secrets: [username, password]
inputs: {member_id: "12345"}
outputs: {savings_balance: money, member_status: string}
check_with: [{member_id: "67890"}]
outcomes:
  not_found: {member_id: "99999"}
