- why: Open the sign-on form
  moves:
    - click <link "Login">
- why: Sign on
  moves:
    - type <textbox "Username:"> {username}
    - type <textbox "Password:"> {password}
    - click <button "Login">
- why: Search
  moves:
    - type <textbox "Search:"> {reference}
    - click <button "Search">
- why: Open the result
  moves:
    - 'click <link "#33: task: Card dispute R5033 (assigned)">'
- why: Open the form
  moves:
    - click <link "Modify Ticket">
- why: Read the form
  moves:
    - read <combobox "Priority:"> priority
    - read <combobox "Component:"> component
- why: All is read
  moves:
    - done
