- why: Open the sign-on form
  moves:
    - click <link "Login">
- why: Sign on
  moves:
    - type <textbox "Username:"> {username}
    - type <textbox "Password:"> {password}
    - click <button "Login">
- why: Open the form
  moves:
    - click <link "New Ticket">
- why: Fill the form in and send it
  moves:
    - type <textbox "Summary:"> {summary}
    - select <combobox "Component:"> {component}
    - type <textbox "Amount:"> {amount}
    - click <button "Create ticket">
- why: Read the number
  moves:
    - read <link "#81"> ticket_number 81
- why: All is read
  moves:
    - done
