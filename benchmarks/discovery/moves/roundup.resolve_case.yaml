- why: Sign on
  moves:
    - type <textbox "Login"> {username}
    - type <textbox ""> {password}
    - click <button "Login">
- why: Show the case by its number
  moves:
    - type <textbox "Show issue:"> {case_id}
    - click <button "Show issue:">
- why: Set the status, add the note and send
  moves:
    - select <combobox "Status"> resolved
    - type <textbox "Change Note"> {note}
    - click <button "Submit Changes">
- why: The message says that it was edited
  moves:
    - done
