memberdesk.balance:
  app: memberdesk
  inputs: [{member_id: "24680"}, {member_id: "11111"}]
  truth: select savings as savings_balance, status as member_status from members where number = '{member_id}'
memberdesk.checking:
  app: memberdesk
  inputs: [{member_no: "13579"}]
  truth: select checking as checking_balance, name as member_name, joined as member_since from members where number = '{member_no}'

ledger.credit_limit:
  app: sql-ledger
  inputs: [{customer_number: C-1003}, {customer_number: C-1004}, {customer_number: C-7777}]
  truth: select creditlimit as credit_limit, terms from customer where customernumber = '{customer_number}'
ledger.credit_limit_hinted:
  app: sql-ledger
  inputs: [{customer: C-1001}, {customer: C-1002}, {customer: C-1003}, {customer: C-1004}, {customer: C-7777}]
  truth: select creditlimit as credit_limit, terms as terms_days from customer where customernumber = '{customer}'
ledger.customer_city:
  app: sql-ledger
  inputs: [{customer_id: C-1003}, {customer_id: C-1004}]
  truth: >
    select name as customer_name, city from customer c join address a on a.trans_id = c.id
    where customernumber = '{customer_id}'
ledger.invoice:
  app: sql-ledger
  inputs: [{invoice_number: INV-2003}, {invoice_number: INV-2004}, {invoice_number: INV-7777}]
  truth: >
    select amount, name as customer from ar join customer c on c.id = ar.customer_id
    where invnumber = '{invoice_number}'

roundup.case_status:
  app: roundup-old
  also_on: [roundup-new]
  inputs: [{case_id: "3"}, {case_id: "777"}]
  truth: >
    select s._name as status, u._username as owner from _issue i join _status s on s.id = i._status
    left join _user u on u.id = i._assignedto where i.id = {case_id}
roundup.issue_priority:
  app: roundup-old
  also_on: [roundup-new]
  inputs: [{id: "3"}]
  truth: >
    select _title as title, p._name as priority from _issue i join _priority p on p.id = i._priority
    where i.id = {id}
roundup.by_reference:
  app: roundup-old
  also_on: [roundup-new]
  inputs: [{reference: D7003}, {reference: X7777}]
  truth: >
    select s._name as status, u._username as assignee from _issue i join _status s on s.id = i._status
    left join _user u on u.id = i._assignedto where _title like '%{reference}%'
roundup.user_phone:
  app: roundup-new
  inputs: [{login: bbirch}]
  truth: select _phone as phone, _organisation as organization from _user where _username = '{login}'

adminer.balance:
  app: adminer
  inputs: [{account_no: C-1001}, {account_no: S-1003}, {account_no: S-7777}]
  truth: select balance from accounts where account_no = '{account_no}'
adminer.member:
  app: adminer
  inputs: [{member_number: "1003"}]
  truth: select name, phone as telephone, branch from members where member_no = {member_number}

django.loan:
  app: django-admin
  inputs: [{loan_number: L-5003}, {loan_number: L-5004}, {loan_number: L-7777}]
  truth: >
    select principal, interest_rate as rate, maturity_date as matures_on from lending_loan
    where number = '{loan_number}'
django.loan_status:
  app: django-admin
  inputs: [{loan: L-5003}, {loan: L-5004}]
  truth: >
    select status, name as borrower from lending_loan l join lending_borrower b on b.id = l.borrower_id
    where number = '{loan}'
django.borrower_contact:
  app: django-admin
  inputs: [{borrower_code: B-103}, {borrower_code: B-104}]
  truth: select phone as phone_number, email as email_address from lending_borrower where code = '{borrower_code}'
