- why: Sign on
  moves:
    - type <textbox "Login (email):"> {username}
    - type <textbox "Password:"> {password}
    - click <button "Login">
- why: Open the form
  moves:
    - click <link "Add Alias">
- why: Fill the form in and send it
  moves:
    - type <textbox "Alias"> {alias}
    - select <combobox ""> {domain}
    - type <textbox "To"> {forward_to}
    - click <button "Add Alias">
- why: It says that the alias was created
  moves:
    - done
