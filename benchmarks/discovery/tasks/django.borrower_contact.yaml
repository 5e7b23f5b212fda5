id: django.borrower_contact
goal: Get the contact details of a borrower.
start: /admin/
secrets: [username, password]
inputs: {borrower_code: B-101}
outputs: {phone_number: string, email_address: string}
check_with: [{borrower_code: B-102}]
