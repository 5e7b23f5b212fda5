# Copy this to site/application.yaml, and give your application's address. See docs/deployments.md.
base_url: https://core.example/teller
shared_secrets: false
secrets:
  # These are the files site/secrets/username and site/secrets/password.
  username: {file: /run/site-secrets/username}
  password: {file: /run/site-secrets/password}
