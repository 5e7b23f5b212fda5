id: roundup.by_reference
goal: Search for a case by its reference and read its status and who it is assigned to.
start: /desk/
secrets: [username, password]
inputs: {reference: D7001}
outputs:
  status: string
  assignee: {type: string, optional: true}
check_with: [{reference: W7002}]
outcomes:
  case_not_found: {reference: Z9999}
