- why: Open the sign-on form
  moves:
    - click <link "Login">
- why: Sign on
  moves:
    - type <textbox "Username:"> {username}
    - type <textbox "Password:"> {password}
    - click <button "Login">
- why: Open the roadmap
  moves:
    - click <link "Roadmap">
- why: Open the milestone
  moves:
    - 'click <link "Milestone: February">'
- why: Read the counts
  moves:
    - 'read <link "closed: 3"> closed 3'
    - 'read <link "active: 23"> active 23'
- why: All is read
  moves:
    - done
