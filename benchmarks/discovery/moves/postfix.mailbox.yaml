- why: Sign on
  moves:
    - type <textbox "Login (email):"> {username}
    - type <textbox "Password:"> {password}
    - click <button "Login">
- why: Open the menu
  moves:
    - click <button "Virtual List">
- why: Open the list
  moves:
    - click <link "Virtual List">
- why: Search
  moves:
    - type <textbox ""> {address}
    - press <textbox ""> Enter
- why: Read the mailbox's row
  moves:
    - read <"Ben Birch"> name
    - read <"21"> quota
- why: All is read
  moves:
    - done
