format: 1
id: memberdesk.statement
version: 1.0.0
description: Search for a member by member number and download the statement.
inputs:
  member_number: {description: 'The member''s number.', pattern: '^[0-9]+$'}
outputs:
  statement: {type: file}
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
- id: click_download_statement
  screen: member_detail
  action:
    type: click
    target:
      role: link
      name: {value: Download Statement, match: exact}
      scope: {frame: content}
      fingerprint: '6f9aea2915ec7a24'
      recorded_strategy: semantic_exact
    download: statement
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
    record:
    - at: {relation: row_of, text: Member Number}
      shows: '{member_number}'
      frame: content
    labels: [Member Number, Name, Status, Member Since, Savings Balance, As Of]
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
- {member_number: '12345'}
provenance:
  discovered_by: {run_id: dis-7c55f5d43fb86b65, planner: local, model: Xenova/all-MiniLM-L6-v2}
  transcript_ref: evidence/discovery/dis-7c55f5d43fb86b65
content_hash: sha256:0a193e09ae906d0263e1b4acf8206f049f7bdc3b7c809504643d0ba614e4d439
