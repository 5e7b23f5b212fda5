id: roundup.resolve_case
goal: Resolve a case with a note.
start: /desk/
secrets: [username, password]
writes: true
inputs: {case_id: "1", note: Refunded in full}
check_with: [{case_id: "2", note: Funds came back}]
outcomes:
  case_not_found: {case_id: "999"}
