format: 1
id: memberdesk.transaction_history
version: 1.0.0
description: Search for a member by member number and read the transaction history.
inputs:
  member_number: {description: 'The member''s number.', pattern: '^[0-9]+$'}
outputs:
  transactions:
    type: table
    columns:
      date: {type: date}
      description: {}
      amount: {type: money}
    max_pages: 10
secrets: [username, password]
entrypoint: {url_pattern: '{base_url}/'}
sign_on:
- id: enter_operator_id
  screen: operator_sign_on
  action:
    type: type
    target:
      role: textbox
      name: {value: Operator ID, match: exact}
      scope: {frame: content}
      anchor: {relation: row_of, text: Operator ID}
      hints: {css: 'input[name="opid"]'}
      fingerprint: '2b0755444c86ea5e'
      recorded_strategy: semantic_exact
    value: {$secret: username}
  risk: safe
- id: enter_password
  screen: operator_sign_on
  action:
    type: type
    target:
      role: textbox
      name: {value: Password, match: exact}
      scope: {frame: content}
      anchor: {relation: row_of, text: Password}
      hints: {css: 'input[name="passwd"]'}
      fingerprint: f073910278d6d81b
      recorded_strategy: semantic_exact
    value: {$secret: password}
  risk: safe
- id: click_sign_on
  screen: operator_sign_on
  action:
    type: click
    target:
      role: button
      name: {value: Sign On, match: exact}
      scope: {frame: content}
      fingerprint: ecc8c38309b164cb
      recorded_strategy: semantic_exact
  expect: member_search
  risk: safe
  sends: [POST /signon]
steps:
- id: enter_member_number
  screen: member_search
  action:
    type: type
    target:
      role: textbox
      name: {value: Member Number, match: exact}
      scope: {frame: content}
      anchor: {relation: row_of, text: Member Number}
      hints: {css: 'input[name="memno"]'}
      fingerprint: '5df137cd85f37b08'
      recorded_strategy: semantic_exact
    value: {$input: member_number}
  risk: safe
- id: click_search
  screen: member_search
  action:
    type: click
    target:
      role: button
      name: {value: Search, match: exact}
      scope: {frame: content}
      fingerprint: '4d08e676c94df268'
      recorded_strategy: semantic_exact
  expect: member_detail
  risk: safe
- id: click_transaction_history
  screen: member_detail
  action:
    type: click
    target:
      role: link
      name: {value: Transaction History, match: exact}
      scope: {frame: content}
      fingerprint: f35e03716097e076
      recorded_strategy: semantic_exact
  expect: transaction_history
  risk: safe
- id: read_transactions
  screen: transaction_history
  action:
    type: read_table
    scope: {frame: content}
    columns: {date: Date, description: Description, amount: Amount}
    next:
      role: link
      name: {value: Next, match: exact}
      scope: {frame: content}
      fingerprint: af67f7980813e46e
      recorded_strategy: semantic_exact
    output: transactions
  risk: safe
screens:
  operator_sign_on:
    shows:
    - {text: Operator Sign On, frame: content}
  member_search:
    shows:
    - {text: Member Search, frame: content}
  member_detail:
    shows:
    - {text: Member Detail, frame: content}
  transaction_history:
    shows:
    - {text: Transaction History, frame: content}
    record:
    - at: {relation: row_of, text: Member Number}
      shows: '{member_number}'
      frame: content
    labels: [Member Number, Name]
  member_not_found:
    shows:
    - {text: No member matches that number., frame: content}
outcomes:
  member_not_found: {after: click_search, screen: member_not_found}
recovery:
- {id: transient_load, when: transient_load, max_attempts: 3, backoff_ms: 250}
- {id: session_expired, when: session_expired, max_attempts: 2, backoff_ms: 0}
examples:
- {member_number: '67890'}
- {member_number: '24680'}
- {member_number: '12345'}
provenance:
  discovered_by: {run_id: dis-93b760d1cac9cbb2, planner: local, model: Xenova/all-MiniLM-L6-v2}
  transcript_ref: evidence/discovery/dis-93b760d1cac9cbb2
content_hash: sha256:ab8a8547f95e843dd2db5ef87ad2b3d08d5744665bdcbcf6ba903874da974e5a
