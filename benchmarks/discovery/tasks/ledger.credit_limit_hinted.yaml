id: ledger.credit_limit_hinted
goal: Read a customer's credit limit and payment terms.
start: /login.pl
secrets: [username, password]
inputs: {customer: C-1001}
outputs: {credit_limit: money, terms_days: integer}
check_with: [{customer: C-1002}]
outcomes:
  customer_not_found: {customer: C-9999}
hints: [Customers > Reports > Search]
