id: postfix.domain
goal: Read a domain's description and its mailbox quota from the domain list.
secrets: [username, password]
inputs: {domain: loans.test}
outputs:
  description: {type: string, example: Lending}
  mailbox_quota: {type: integer, example: 200}
check_with:
  - {domain: wires.test, expect: {description: Wire room, mailbox_quota: 150}}
outcomes:
  domain_not_found: {domain: nowhere.test}
