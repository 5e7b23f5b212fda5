id: ledger.set_credit_limit
goal: Set a customer's credit limit.
start: /login.pl
secrets: [username, password]
writes: true
inputs:
  customer_number: C-1001
  credit_limit: {example: "6100.00", type: money}
check_with: [{customer_number: C-1002, credit_limit: "13500.00"}]
outcomes:
  customer_not_found: {customer_number: C-9999}
