id: payables.copy
description: Open a case in Roundup for each active ticket of Request Tracker's Payables queue.
steps:
- id: payables
  call: rt.queue
  inputs: {queue: Payables}
- id: each
  for_each: {$output: payables.tickets}
  key: {$row: id}
  steps:
  - id: case
    deployment: roundup
    call: roundup.open_case
    inputs:
      title: {$join: [RT-, {$row: id}, ': ', {$row: subject}]}
      priority: wish
  outputs: {ticket: {$row: id}, case_id: {$output: case.case_id}}
outputs: {cases: {$output: each}}
