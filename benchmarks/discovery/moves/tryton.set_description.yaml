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
- why: Search among the drafts
  moves:
    - type <textbox "Search"> {reference}
    - press <textbox "Search"> Enter
- why: Open the invoice
  moves:
    - double_click <button "ON-1">
- why: Type the description and save
  moves:
    - type <textbox "Description:"> {description}
    - click <button "Save">
- why: It says that the record is saved
  moves:
    - done
