id: memberdesk.checking
goal: Get a member's name, checking balance and the date they joined.
secrets: [username, password]
inputs: {member_no: "12345"}
outputs: {member_name: string, checking_balance: money, member_since: date}
check_with: [{member_no: "67890"}]
