- why: Sign on
  moves:
    - type <textbox "Username:"> {username}
    - type <textbox "Password:"> {password}
    - click <button "Log in">
- why: They are listed here
  moves:
    - click <link "Borrowers">
- why: Search, since the list may have pages
  moves:
    - type <textbox "Search"> {borrower_code}
    - click <button "Search">
- why: Open the borrower
  moves:
    - click <link "B-101">
- why: The form holds the values
  moves:
    - read <textbox "Phone:"> phone_number
    - read <textbox "Email:"> email_address
    - done
