id: ledger.credit_limit
goal: Look up a customer by number and read the credit limit and terms.
start: /login.pl
secrets: [username, password]
inputs: {customer_number: C-1001}
outputs: {credit_limit: money, terms: integer}
check_with: [{customer_number: C-1002}]
outcomes:
  customer_not_found: {customer_number: C-9999}
