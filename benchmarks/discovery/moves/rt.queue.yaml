- why: Sign on
  moves:
    - type <textbox "Username:"> {username}
    - type <textbox "Password:"> {password}
    - click <button "Login">
- why: Search for the queue
  moves:
    - type <textbox "Search Tickets..."> {queue}
    - press <textbox "Search Tickets..."> Enter
- why: Read the list
  moves:
    - read <table:> tickets id=# subject=Subject status=Status
- why: All is read
  moves:
    - done
