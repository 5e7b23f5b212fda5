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
    - type <textbox "Search"> {reference}
    - press <textbox "Search"> Enter
- why: The row has it all. The first 855.60 is the untaxed amount
  moves:
    - read <link "Acme Armored"> party
    - read <button "$ 855.60"#2> total
    - read <button "Posted"> state
    - done
