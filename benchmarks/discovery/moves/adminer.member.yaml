- why: Sign on
  moves:
    - select <combobox "System"> SQLite 3
    - type <textbox "Username"> {username}
    - type <textbox "Password"> {password}
    - type <textbox "Database"> bank.db
    - click <button "Login">
- why: The menu selects the members
  moves:
    - click <link "select"#2>
- why: A long list is cut short, so search it
  moves:
    - click <link "Search">
- why: Search for the member
  moves:
    - type <textbox ""> {member_number}
    - click <button "Select">
- why: The screen shows the values
  moves:
    - read <"Ann Alder"> name
    - read <"555-0101"> telephone
    - read <"Springfield"> branch
    - done
