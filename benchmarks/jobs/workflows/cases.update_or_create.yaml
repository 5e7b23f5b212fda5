id: cases.update_or_create
description: Resolve the case with this reference in Roundup or, if there is none, open one.
inputs:
  reference: {type: string}
  note: {type: string}
steps:
- id: find
  call: roundup.find_case
  inputs: {reference: {$input: reference}}
  outcomes: [case_not_found]
- id: update
  when: {succeeded: find}
  call: roundup.resolve_case
  inputs: {case_id: {$output: find.case_id}, note: {$input: note}}
- id: create
  when: {outcome: find.case_not_found}
  call: roundup.open_case
  inputs: {title: {$input: reference}, priority: urgent}
outputs:
  updated: {$output: find.case_id}
  created: {$output: create.case_id}
