id: postfix.mailbox
goal: Search for a mailbox by its address and read its owner's name and its quota.
secrets: [username, password]
inputs: {address: ben.birch@bank.test}
outputs:
  name: {type: string, example: Ben Birch}
  quota: {type: integer, example: 21}
check_with:
  - {address: eli.oak@loans.test, expect: {name: Eli Oak, quota: 59}}
outcomes:
  mailbox_not_found: {address: no.body@bank.test}
