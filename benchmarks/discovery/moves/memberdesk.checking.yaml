- why: Sign on
  moves:
    - type <textbox "Operator ID"> {username}
    - type <textbox "Password"> {password}
    - click <button "Sign On">
- why: Search for the member
  moves:
    - type <textbox "Member Number"#2> {member_no}
    - click <button "Search"#2>
- why: The screen shows the values
  moves:
    - read <"Name":> member_name
    - read <"$1,325.40"> checking_balance
    - read <"Member Since":> member_since
    - done
