- why: Sign on
  moves:
    - type <textbox "Username:"> {username}
    - type <textbox "Password:"> {password}
    - click <button "Login">
- why: Search for the ticket
  moves:
    - type <textbox "Search Tickets..."> {ticket_number}
    - press <textbox "Search Tickets..."> Enter
- why: Open the menu
  moves:
    - hover <link "Actions">
- why: Open the form
  moves:
    - click <link "Comment">
- why: Type the comment and send
  moves:
    - type <textbox "Type your message here"> {comment}
    - click <button "Update Ticket">
- why: The messages say that it was added
  moves:
    - done
