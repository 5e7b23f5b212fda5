id: postfix.mailboxes
goal: List all the mailboxes of a domain.
secrets: [username, password]
inputs: {domain: cards.test}
outputs:
  mailboxes:
    columns: {email: string, name: string, quota: integer}
    example: {count: 13, includes: [{name: Gus Elm, quota: 47}]}
check_with:
  - {domain: loans.test, expect: {mailboxes: {count: 4}}}
