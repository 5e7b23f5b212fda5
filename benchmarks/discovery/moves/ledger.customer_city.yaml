- why: Sign on
  moves:
    - type <textbox "Name"> {username}
    - type <textbox "Password"> {password}
    - click <button "Login">
- why: Open the customers menu
  moves:
    - click <button "Customers">
- why: Its reports list the customers
  moves:
    - click <button "Reports">
- why: Search for the customer
  moves:
    - click <link "Search">
- why: Search by the number
  moves:
    - type <textbox "Customer Number"> {customer_id}
    - click <button "Continue">
- why: Open the customer's record
  moves:
    - click <link "Alder Bakery">
- why: The screen shows the values
  moves:
    - read <textbox "Customer *"> customer_name
    - read <textbox "City"> city
    - done
