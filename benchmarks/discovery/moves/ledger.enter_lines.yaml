- why: Sign on
  moves:
    - type <textbox "Name"> {username}
    - type <textbox "Password"> {password}
    - click <button "Login">
- why: The transaction belongs to receivables
  moves:
    - click <button "AR">
- why: Open a new one
  moves:
    - click <link "Add Transaction">
- why: Fill in the head and the lines, and post. Update brings the next line
  moves:
    - select <combobox "Customer *"> {customer}
    - type <textbox "Invoice Number"> {invoice_number}
    - rows <textbox "Amount"> {lines} next=<button "Update">
    - click <button "Post"> risk=irreversible
- why: A blank form is back
  moves:
    - done
- why: For the read-back, the report is under receivables too
  moves:
    - click <button "AR">
- why: Its reports list the transactions
  moves:
    - click <button "Reports">
- why: Open the search
  moves:
    - click <link "Transactions">
- why: Search by the number
  moves:
    - type <textbox "Invoice Number"> {invoice_number}
    - click <button "Continue">
- why: The row shows the customer, the number and the total of the lines
  moves:
    - done
