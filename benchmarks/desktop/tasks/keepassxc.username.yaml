id: keepassxc.username
goal: Read the user name that is stored for an entry.
secrets: [password]
inputs:
  title: Fedwire
outputs:
  username: string
check_with:
- {title: Card portal}
outcomes:
  entry_not_found: {title: Nothing such}
