- why: Sign on
  moves:
    - type <textbox "Login"> {username}
    - type <textbox ""> {password}
    - click <button "Login">
- why: Search the text for the reference
  moves:
    - type <textbox "Search"> {reference}
    - click <button "Search">
- why: The row starts with the number
  moves:
    - read <"2"> case_id
    - done
