- why: Sign on
  moves:
    - type <textbox "Username:"> {username}
    - type <textbox "Password:"> {password}
    - click <button "Log in">
- why: They are listed here
  moves:
    - click <link "Loans">
- why: Search, since the list may have pages
  moves:
    - type <textbox "Search"> {loan}
    - click <button "Search">
- why: The row shows both
  moves:
    - read <"Ann Alder"> borrower
    - read <"Current"> status
    - done
