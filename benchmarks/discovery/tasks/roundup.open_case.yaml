id: roundup.open_case
goal: Open a case with a title and a priority, and read its number.
start: /desk/
secrets: [username, password]
writes: true
inputs:
  title: Cheque returned unpaid
  priority: {example: urgent, optional: true}
outputs: {case_id: string}
check_with: [{title: Statement not received, priority: wish}]
outcomes:
  priority_required: {priority: null, after_write: true}
