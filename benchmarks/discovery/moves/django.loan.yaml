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
    - type <textbox "Search"> {loan_number}
    - click <button "Search">
- why: Open the loan
  moves:
    - click <link "L-5001">
- why: The form holds the values
  moves:
    - read <textbox "Principal:"> principal
    - read <textbox "Interest rate:"> rate
    - read <textbox "Maturity date:"> matures_on
    - done
