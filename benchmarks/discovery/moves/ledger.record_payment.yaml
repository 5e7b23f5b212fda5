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
- why: Open the invoice
  moves:
    - click <link "INV-2001">
- why: Fill in the empty payment row and post
  moves:
    - type <textbox "mm-dd-yy"#3> {paid_on}
    - type <textbox "Source"> {source}
    - type <textbox "Amount"#2> {amount}
    - click <button "Post">
- why: Confirm the warning, which every change to an invoice brings
  moves:
    - click <button "Continue">
- why: The list is back and shows the payment
  moves:
    - done
