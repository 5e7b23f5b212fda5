- why: Sign on
  moves:
    - type <textbox "Operator ID"> {username}
    - type <textbox "Password"> {password}
    - click <button "Sign On">
- why: Open the form
  moves:
    - click <link "Transfer Funds">
- why: Fill the form in
  moves:
    - type <textbox "Member Number"#2> {member_number}
    - select <combobox "From Account"> {from_account}
    - select <combobox "To Account"> {to_account}
    - type <textbox "Amount"> {amount}
    - click <button "Continue">
- why: The review agrees with the inputs
  moves:
    - click <button "Confirm">
- why: Read the number
  moves:
    - read <"Confirmation Number":> confirmation_number
    - done
