id: keepassxc.add_entry
goal: Add an entry with a user name.
secrets: [password]
writes: true
inputs:
  title: Check imaging
  login: imaging.ops
check_with:
- {title: Payroll, login: payroll.ops}
