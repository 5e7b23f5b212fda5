id: ledger.customer_city
goal: Find a customer's name and the city they are in.
start: /login.pl
secrets: [username, password]
inputs: {customer_id: C-1001}
outputs: {customer_name: string, city: string}
check_with: [{customer_id: C-1002}]
