id: postfix.add_alias
goal: Add an alias in a domain that forwards to an address.
secrets: [username, password]
writes: true
inputs:
  alias: claims
  domain: cards.test
  forward_to: dev.elm@bank.test
check_with:
  - {alias: escrow, domain: loans.test, forward_to: eli.fir@bank.test}
outcomes:
  alias_exists: {alias: fraud, after_write: true}
