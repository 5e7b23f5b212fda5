- why: Sign on
  moves:
    - type <textbox "Operator ID"> {username}
    - type <textbox "Password"> {password}
    - click <button "Sign On">
- why: Search for the member
  moves:
    - type <textbox "Member Number"#2> {member_id}
    - click <button "Search"#2>
- why: The screen shows the values
  moves:
    - read <"Savings Balance":> savings_balance
    - read <"Status":> member_status
    - done
