id: wires.resolve_open
description: For each open wire in Request Tracker, resolve it.
inputs:
  comment: {type: string}
steps:
- id: wires
  call: rt.queue
  inputs: {queue: Wires}
- id: each
  for_each: {$output: wires.tickets}
  key: {$row: id}
  steps:
  - id: resolve
    when: {value: {$row: status}, equals: open}
    call: rt.resolve
    inputs: {ticket_number: {$row: id}, comment: {$input: comment}}
  outputs: {ticket: {$row: id}}
outputs: {wires: {$output: each}}
