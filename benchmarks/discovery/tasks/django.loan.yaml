id: django.loan
goal: Read a loan's principal, interest rate and maturity date.
start: /admin/
secrets: [username, password]
inputs: {loan_number: L-5001}
outputs: {principal: money, rate: decimal, matures_on: date}
check_with: [{loan_number: L-5002}]
outcomes:
  loan_not_found: {loan_number: L-9999}
