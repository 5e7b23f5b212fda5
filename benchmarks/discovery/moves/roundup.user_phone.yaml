- why: Sign on
  moves:
    - type <textbox "Login"> {username}
    - type <textbox ""> {password}
    - click <button "Login">
- why: Users are listed here
  moves:
    - click <link "User List">
- why: The user's row shows both
  moves:
    - read <"555-0101"> phone
    - read <"Springfield"> organization
    - done
