id: roundup.case_status
goal: Read a case's status and owner by its id.
start: /desk/
secrets: [username, password]
inputs: {case_id: "1"}
outputs:
  status: string
  owner: {type: string, optional: true}
check_with: [{case_id: "2"}]
outcomes:
  case_not_found: {case_id: "999"}
