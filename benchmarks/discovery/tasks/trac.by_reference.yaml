id: trac.by_reference
goal: Search for a ticket by its reference and read its priority and component.
secrets: [username, password]
inputs: {reference: R5033}
outputs:
  priority: {type: string, example: minor}
  component: {type: string, example: Cards}
check_with:
  - {reference: R5011, expect: {priority: critical, component: Wires}}
outcomes:
  ticket_not_found: {reference: R9999}
