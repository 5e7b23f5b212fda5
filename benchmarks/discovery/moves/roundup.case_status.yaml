- why: Sign on
  moves:
    - type <textbox "Login"> {username}
    - type <textbox ""> {password}
    - click <button "Login">
- why: Show the case by its number
  moves:
    - type <textbox "Show issue:"> {case_id}
    - click <button "Show issue:">
- why: The screen shows the values
  moves:
    - read <combobox "Status"> status
    - read <combobox "Assigned To"> owner
    - done
