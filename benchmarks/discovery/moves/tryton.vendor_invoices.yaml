- why: Give the user's name
  moves:
    - type <textbox "User name"> {username}
    - click <button "Login">
- why: Give the password
  moves:
    - type <textbox "Password for [redacted username]"> {password}
    - click <button "OK">
- why: Open the menu
  moves:
    - click <button "Financial">
- why: Open the next menu
  moves:
    - click <button "Invoices">
- why: Open the list
  moves:
    - click <button "Supplier Invoices">
- why: Search in every state
  moves:
    - click <button "All">
    - type <textbox "Search"> {vendor}
    - press <textbox "Search"> Enter
- why: Read the list
  moves:
    - read <table:> invoices
    - done
