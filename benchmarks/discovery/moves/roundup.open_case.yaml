- why: Sign on
  moves:
    - type <textbox "Login"> {username}
    - type <textbox ""> {password}
    - click <button "Login">
- why: Open the form for a new case
  moves:
    - click <link "Create New">
- why: Fill the form in and send it
  moves:
    - type <textbox "Title"> {title}
    - select <combobox "Priority"> {priority}
    - click <button "Submit New Entry">
- why: The message gives the new number
  moves:
    - read <text "issue 4 created"> case_id 4
    - done
