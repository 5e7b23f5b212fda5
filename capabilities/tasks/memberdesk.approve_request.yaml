id: memberdesk.approve_request
goal: In the approval queue, filter the requests by branch, select a request, approve it and read its status.
start: /
secrets: [username, password]
writes: true
inputs:
  branch: Airport
  request_number: "7001"
outputs:
  status: string
check_with:
  - {branch: Downtown, request_number: "7002"}
hints:
  - Approval Queue
