- why: Sign on
  moves:
    - type <textbox "Name"> {username}
    - type <textbox "Password"> {password}
    - click <button "Login">
- why: Invoices are under receivables
  moves:
    - click <button "AR">
- why: Its reports list them
  moves:
    - click <button "Reports">
- why: List the transactions
  moves:
    - click <link "Transactions">
- why: Search by the number
  moves:
    - type <textbox "Invoice Number"> {invoice_number}
    - click <button "Continue">
- why: The screen shows the values
  moves:
    - read <link "Alder Bakery"> customer
    - read <"1,250.00"> amount
    - done
