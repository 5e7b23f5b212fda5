id: roundup.issue_priority
goal: Open an issue and get its title and priority.
start: /desk/
secrets: [username, password]
inputs: {id: "2"}
outputs: {title: string, priority: string}
check_with: [{id: "1"}]
