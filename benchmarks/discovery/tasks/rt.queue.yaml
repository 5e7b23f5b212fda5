id: rt.queue
goal: Search for a queue by its name and list its active tickets.
secrets: [username, password]
inputs: {queue: Wires}
outputs:
  tickets:
    columns: {id: integer, subject: string, status: string}
    example: {count: 4, includes: [{id: 63, subject: Wire W-501, status: open}]}
check_with:
  - {queue: Payables, expect: {tickets: {count: 3}}}
