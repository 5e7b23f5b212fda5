id: roundup.find_case
goal: Search for a case by its reference and read its number.
start: /desk/
secrets: [username, password]
inputs: {reference: W7002}
outputs: {case_id: {type: string, example: "2"}}
check_with: [{reference: D7003, expect: {case_id: "3"}}]
outcomes:
  case_not_found: {reference: Z9999}
