id: trac.milestone_tickets
goal: List all the tickets of a milestone.
secrets: [username, password]
inputs: {milestone: February}
outputs:
  tickets:
    columns: {summary: string, owner: string, status: string}
    example: {count: 26, includes: [{summary: Loan payoff R5049, owner: bbirch, status: assigned}]}
check_with:
  - {milestone: March, expect: {tickets: {count: 6}}}
hints: ["Typing query:milestone= and the milestone's name in the search box lists its tickets."]
