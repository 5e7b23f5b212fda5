- why: Sign on
  moves:
    - type <textbox "Username:"> {username}
    - type <textbox "Password:"> {password}
    - click <button "Login">
- why: Search for the ticket
  moves:
    - type <textbox "Search Tickets..."> {ticket_number}
    - press <textbox "Search Tickets..."> Enter
- why: See the whole screen
  moves:
    - look
- why: Read the ticket
  moves:
    - read <"Status":> status
    - read <link "Disputes"> queue
    - read <"Amount":> amount
- why: All is read
  moves:
    - done
