id: roundup.user_phone
goal: Look up a user's phone number and organization.
start: /desk/
secrets: [username, password]
inputs: {login: aalder}
outputs: {phone: string, organization: string}
