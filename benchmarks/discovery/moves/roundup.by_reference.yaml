- why: Sign on
  moves:
    - type <textbox "Login"> {username}
    - type <textbox ""> {password}
    - click <button "Login">
- why: Search the text for the reference
  moves:
    - type <textbox "Search"> {reference}
    - click <button "Search">
- why: The row shows both
  moves:
    - read <"in-progress"> status
    - read <"aalder"> assignee
    - done
