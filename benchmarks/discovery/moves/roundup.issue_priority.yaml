- why: Sign on
  moves:
    - type <textbox "Login"> {username}
    - type <textbox ""> {password}
    - click <button "Login">
- why: Show the case by its number
  moves:
    - type <textbox "Show issue:"> {id}
    - click <button "Show issue:">
- why: The screen shows the values
  moves:
    - read <textbox "Title"> title
    - read <combobox "Priority"> priority
    - done
