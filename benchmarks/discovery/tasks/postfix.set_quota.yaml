id: postfix.set_quota
goal: Set the quota of a mailbox.
secrets: [username, password]
writes: true
inputs:
  address: cora.cedar@bank.test
  quota: {example: "120", type: integer}
check_with:
  - {address: fay.alder@loans.test, quota: "85"}
read_back: The list of mailboxes shows the quota.
