id: django.loan_status
goal: Whose loan is this, and what is its status?
start: /admin/
secrets: [username, password]
inputs: {loan: L-5001}
outputs: {borrower: string, status: string}
check_with: [{loan: L-5002}]
