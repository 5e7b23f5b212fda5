- why: Sign on
  moves:
    - select <combobox "System"> SQLite 3
    - type <textbox "Username"> {username}
    - type <textbox "Password"> {password}
    - type <textbox "Database"> bank.db
    - click <button "Login">
- why: The menu selects the accounts
  moves:
    - click <link "select">
- why: A long list is cut short, so search it
  moves:
    - click <link "Search">
- why: Search for the account
  moves:
    - type <textbox ""> {account_no}
    - click <button "Select">
- why: Open its row
  moves:
    - click <link "edit">
- why: Type the balance in the last field and save
  moves:
    - type <textbox ""#4> {balance}
    - click <button "Save">
- why: The message says that it was updated
  moves:
    - done
