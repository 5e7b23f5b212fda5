id: adminer.member
goal: In the SQLite 3 database bank.db, get a member's name, telephone and branch.
secrets: [username, password]
inputs: {member_number: "1001"}
outputs: {name: string, telephone: string, branch: string}
check_with: [{member_number: "1002"}]
