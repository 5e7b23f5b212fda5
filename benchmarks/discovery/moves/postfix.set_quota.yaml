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
- why: Open the mailbox
  moves:
    - click <link "edit"#2>
- why: Set the quota and save
  moves:
    - type <textbox "Quota"> {quota}
    - click <button "Save changes">
- why: The list shows the new quota
  moves:
    - done
