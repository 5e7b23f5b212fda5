format: 1
id: memberdesk.transfer
version: 1.1.0
description: 'Transfer funds between a member''s accounts and read the confirmation number.'
inputs:
  member_number: {description: 'The member''s number.', pattern: '^[0-9]+$'}
  from_account: {type: enum, values: [Savings, Checking]}
  to_account: {type: enum, values: [Savings, Checking]}
  amount: {type: money}
outputs: {confirmation_number: {}}
secrets: [username, password]
entrypoint: {url_pattern: '{base_url}/'}
sign_on:
- id: enter_operator_id
  screen: operator_sign_on
  action:
    type: type
    target: {role: textbox, name: {value: Operator ID, match: exact}, scope: {frame: content}, anchor: {relation: row_of, text: Operator ID}, hints: {css: 'input[name="opid"]'}, fingerprint: '2b0755444c86ea5e', recorded_strategy: semantic_exact}
    value: {$secret: username}
  risk: safe
- id: enter_password
  screen: operator_sign_on
  action:
    type: type
    target: {role: textbox, name: {value: Password, match: exact}, scope: {frame: content}, anchor: {relation: row_of, text: Password}, hints: {css: 'input[name="passwd"]'}, fingerprint: f073910278d6d81b, recorded_strategy: semantic_exact}
    value: {$secret: password}
  risk: safe
- id: click_sign_on
  screen: operator_sign_on
  action: {type: click, target: {role: button, name: {value: Sign On, match: exact}, scope: {frame: content}, fingerprint: ecc8c38309b164cb, recorded_strategy: semantic_exact}}
  expect: member_search
  risk: safe
  sends: [POST /signon]
steps:
- id: click_transfer_funds
  screen: quick_search
  action: {type: click, target: {role: link, name: {value: Transfer Funds, match: exact}, scope: {frame: nav}, fingerprint: '31bed013c2ad372b', recorded_strategy: semantic_exact}}
  expect: transfer_funds
  risk: safe
  loads: [content]
- id: enter_member_number
  screen: transfer_funds
  action:
    type: type
    target: {role: textbox, name: {value: Member Number, match: exact}, scope: {frame: content}, anchor: {relation: row_of, text: Member Number}, hints: {css: 'input[name="memno"]'}, fingerprint: '5df137cd85f37b08', recorded_strategy: semantic_exact}
    value: {$input: member_number}
  risk: safe
- id: select_from_account
  screen: transfer_funds
  action:
    type: select
    target: {role: combobox, name: {value: From Account, match: exact}, scope: {frame: content}, anchor: {relation: row_of, text: From Account}, hints: {css: 'select[name="fromacct"]'}, fingerprint: dc2f7c077d10bd6b, recorded_strategy: semantic_exact}
    value: {$input: from_account}
  risk: safe
- id: select_to_account
  screen: transfer_funds
  action:
    type: select
    target: {role: combobox, name: {value: To Account, match: exact}, scope: {frame: content}, anchor: {relation: row_of, text: To Account}, hints: {css: 'select[name="toacct"]'}, fingerprint: '4995f86d2162870e', recorded_strategy: semantic_exact}
    value: {$input: to_account}
  risk: safe
- id: enter_amount
  screen: transfer_funds
  action:
    type: type
    target: {role: textbox, name: {value: Amount, match: exact}, scope: {frame: content}, anchor: {relation: row_of, text: Amount}, hints: {css: 'input[name="amt"]'}, fingerprint: '7ec7defef26ee438', recorded_strategy: semantic_exact}
    value: {$input: amount}
  risk: safe
- id: click_continue
  screen: transfer_funds
  action: {type: click, target: {role: button, name: {value: Continue, match: exact}, scope: {frame: content}, fingerprint: '4d097ea18286e019', recorded_strategy: semantic_exact}}
  expect: review_transfer
  risk: elevated
  sends: [POST /transfer/review]
- id: click_confirm
  screen: review_transfer
  action: {type: click, target: {role: button, name: {value: Confirm, match: exact}, scope: {frame: content}, fingerprint: '6d9368e32b7831df', recorded_strategy: semantic_exact}}
  expect: transfer_receipt
  risk: irreversible
  sends: [POST /transfer/confirm]
  carries:
  - {field: memno, input: member_number}
  - {field: fromacct, input: from_account, spelling: option}
  - {field: toacct, input: to_account, spelling: option}
  - {field: amt, input: amount, spelling: number}
  confirmation:
    says:
    - {text: The transfer has been posted.}
    - {text: '{#}', label: Confirmation Number}
    shows:
    - {text: Transfer Receipt}
    echoes:
    - {label: Member Number, input: member_number}
    - {label: From Account, input: from_account}
    - {label: To Account, input: to_account}
    - {label: Amount, input: amount}
- id: read_confirmation_number
  screen: transfer_receipt
  action:
    type: read
    target: {role: cell, scope: {frame: content, container: The transfer has been posted.}, anchor: {relation: row_of, text: Confirmation Number}, reading: {}, fingerprint: '9923a2c7a117c313', recorded_strategy: structural_anchor}
    output: confirmation_number
  risk: safe
screens:
  operator_sign_on: {shows: [{text: Operator Sign On, frame: content}]}
  quick_search: {shows: [{text: Quick Search, frame: nav}]}
  transfer_funds: {shows: [{text: Transfer Funds, frame: content}], labels: [Member Number, From Account, To Account, Amount]}
  review_transfer:
    shows: [{text: Review Transfer, frame: content}]
    record:
    - {at: {relation: row_of, text: Member Number}, shows: '{member_number}', frame: content}
    - {at: {relation: row_of, text: From Account}, shows: '{from_account}', frame: content}
    - {at: {relation: row_of, text: To Account}, shows: '{to_account}', frame: content}
    - {at: {relation: row_of, text: Amount}, shows: '{amount}', frame: content}
    labels: [Member Number, Name, From Account, To Account, Amount]
  transfer_receipt:
    shows: [{text: Transfer Receipt, frame: content}]
    record:
    - {at: {relation: row_of, text: Member Number}, shows: '{member_number}', frame: content}
    - {at: {relation: row_of, text: From Account}, shows: '{from_account}', frame: content}
    - {at: {relation: row_of, text: To Account}, shows: '{to_account}', frame: content}
    - {at: {relation: row_of, text: Amount}, shows: '{amount}', frame: content}
    labels: [Confirmation Number, Member Number, Name, From Account, To Account, Amount]
    seen_once: true
  member_search: {shows: [{text: Member Search, frame: content}]}
  member_detail: {shows: [{text: Member Detail, frame: content}]}
  read_back:
    shows: [{text: Transaction History, frame: content}]
    record: [{at: {relation: row_of, text: Member Number}, shows: '{member_number}', frame: content}]
  member_not_found:
    shows: [{text: No member matches that number., frame: content}]
    record:
    - {at: {relation: row_of, text: Member Number}, shows: '{member_number}', frame: content}
    - {at: {relation: row_of, text: From Account}, shows: '{from_account}', frame: content}
    - {at: {relation: row_of, text: To Account}, shows: '{to_account}', frame: content}
    - {at: {relation: row_of, text: Amount}, shows: '{amount}', frame: content}
  insufficient_funds: {shows: [{text: Insufficient funds. The transfer was not posted., frame: content}]}
outcomes:
  member_not_found: {after: click_continue, screen: member_not_found}
  insufficient_funds: {after: click_confirm, screen: insufficient_funds, after_write: true}
recovery:
- {id: transient_load, when: transient_load, max_attempts: 3, backoff_ms: 250}
- {id: session_expired, when: session_expired, max_attempts: 2, backoff_ms: 0}
read_back:
  steps:
  - id: again_enter_member_number
    screen: quick_search
    action:
      type: type
      target: {role: textbox, name: {value: Member Number, match: exact}, scope: {frame: nav}, anchor: {relation: row_of, text: Member Number}, hints: {css: 'input[name="memno"]'}, fingerprint: '3235dc0d887cf86b', recorded_strategy: semantic_exact}
      value: {$input: member_number}
    risk: safe
  - id: again_click_search
    screen: quick_search
    action: {type: click, target: {role: button, name: {value: Search, match: exact}, scope: {frame: nav}, fingerprint: c25d04561a569254, recorded_strategy: semantic_exact}}
    risk: safe
    loads: [content]
  - id: again_click_transaction_history
    screen: member_detail
    action: {type: click, target: {role: link, name: {value: Transaction History, match: exact}, scope: {frame: content}, fingerprint: f35e03716097e076, recorded_strategy: semantic_exact}}
    risk: safe
    loads: [content]
  screen: read_back
  rows:
    scope: {frame: content}
    gains:
    - - {column: Description, shows: 'Transfer from {from_account} {value}', output: confirmation_number}
      - {column: Account, shows: '{to_account}'}
      - {column: Amount, shows: '{amount}'}
    - - {column: Description, shows: 'Transfer to {to_account} {value}', output: confirmation_number}
      - {column: Account, shows: '{from_account}'}
      - {column: Amount, shows: '{amount}', negated: true}
    newest_first: true
    next: {role: link, name: {value: Next, match: exact}, scope: {frame: content}, fingerprint: af67f7980813e46e, recorded_strategy: semantic_exact}
examples:
- {member_number: '67890', from_account: Checking, to_account: Savings, amount: '1040.10'}
- {member_number: '12345', from_account: Savings, to_account: Checking, amount: '25.00'}
provenance:
  discovered_by: {run_id: dis-45ae7ee2ec986e86, planner: local, model: Xenova/all-MiniLM-L6-v2}
  transcript_ref: evidence/discovery/dis-45ae7ee2ec986e86
content_hash: sha256:f6cbc537021561b969da2fc98e17530cc03354ac104dfb27f16edcc5098ec53e
