- why: Open the sign-on form
  moves:
    - click <link "Login">
- why: Sign on
  moves:
    - type <textbox "Username:"> {username}
    - type <textbox "Password:"> {password}
    - click <button "Login">
- why: Jump to the ticket
  moves:
    - 'type <textbox "Search:"> #{ticket_number}'
    - click <button "Search">
- why: The status has no label, so open the form
  moves:
    - click <link "Modify Ticket">
- why: Read the ticket
  moves:
    - read <"Owned by":> owner
    - read <"leave":> status assigned
    - read <textbox "Amount:"> amount
- why: All is read
  moves:
    - done
