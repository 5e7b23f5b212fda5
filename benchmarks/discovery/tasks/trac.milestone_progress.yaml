id: trac.milestone_progress
goal: Read from the roadmap how many of a milestone's tickets are closed and how many are active.
secrets: [username, password]
inputs: {milestone: February}
outputs:
  closed: {type: integer, example: 3}
  active: {type: integer, example: 23}
check_with:
  - {milestone: March, expect: {closed: 1, active: 5}}
