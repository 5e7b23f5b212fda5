- why: Sign on
  moves:
    - type <textbox "Login (email):"> {username}
    - type <textbox "Password:"> {password}
    - click <button "Login">
- why: Open the overview
  moves:
    - click <link "Overview">
- why: Open the domain
  moves:
    - click <link "cards.test">
- why: Read the mailboxes
  moves:
    - read <table:#3> mailboxes email=Email name=Name quota="Quota (MB)" next=<link "Next Page"#2>
- why: All is read
  moves:
    - done
