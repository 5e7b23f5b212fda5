- why: Sign on
  moves:
    - type <textbox "Login (email):"> {username}
    - type <textbox "Password:"> {password}
    - click <button "Login">
- why: Open the menu
  moves:
    - click <button "Domain List">
- why: Open the list
  moves:
    - click <link "Domain List">
- why: Read the domain's row
  moves:
    - read <"Lending"> description
    - read <"200"> mailbox_quota
- why: All is read
  moves:
    - done
