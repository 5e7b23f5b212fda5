- why: Open the sign-on form
  moves:
    - click <link "Login">
- why: Sign on
  moves:
    - type <textbox "Username:"> {username}
    - type <textbox "Password:"> {password}
    - click <button "Login">
- why: Query the milestone
  moves:
    - type <textbox "Search:"> "query:milestone={milestone}"
    - click <button "Search">
- why: Read the list
  moves:
    - read <table:> tickets summary=Summary owner=Owner status=Status next=<link "→">
- why: All is read
  moves:
    - done
