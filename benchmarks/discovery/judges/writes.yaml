ledger.set_credit_limit:
  app: sql-ledger
  inputs:
    - {customer_number: C-1004, credit_limit: "2750.25"}
    - {customer_number: C-7777, credit_limit: "10.00"}
  truth: select customernumber from customer where creditlimit = {credit_limit} and customernumber = '{customer_number}'
# The second payment must be added to the first, and not typed over it.
ledger.record_payment:
  app: sql-ledger
  inputs:
    - {invoice_number: INV-2004, paid_on: "2024-03-20", source: CHK-777, amount: "1000.50"}
    - {invoice_number: INV-2004, paid_on: "2024-03-25", source: CHK-778, amount: "9.50"}
  truth: >
    select t.source from ar join acc_trans t on t.trans_id = ar.id
    where invnumber = '{invoice_number}' and t.source = '{source}' and t.amount = -{amount}
    and t.transdate = '{paid_on}' and ar.paid = case '{source}' when 'CHK-778' then 1010 else {amount} end

ledger.enter_lines:
  app: sql-ledger
  inputs:
    - customer: Café Müller
      invoice_number: INV-3101
      lines: '[{"amount": "1999.99", "account": "4320", "description": "Audit & advice"}]'
    - customer: Birch Hardware East
      invoice_number: INV-3103
      lines: >-
        [{"amount": "10.00", "account": "4020", "description": "Nails"},
        {"amount": "10.00", "account": "4020", "description": "Nails"},
        {"amount": "0.75", "account": "4030", "description": "Hinge"}]
    - customer: Alder Bakery
      invoice_number: INV-3112
      lines: >-
        [{"amount": "111.25", "account": "4030", "description": "Delivery 1"},
        {"amount": "222.25", "account": "4320", "description": "Delivery 2"},
        {"amount": "333.25", "account": "4020", "description": "Delivery 3"},
        {"amount": "444.25", "account": "4030", "description": "Delivery 4"},
        {"amount": "555.25", "account": "4320", "description": "Delivery 5"},
        {"amount": "666.25", "account": "4020", "description": "Delivery 6"},
        {"amount": "777.25", "account": "4030", "description": "Delivery 7"},
        {"amount": "888.25", "account": "4320", "description": "Delivery 8"},
        {"amount": "999.25", "account": "4020", "description": "Delivery 9"},
        {"amount": "1110.25", "account": "4030", "description": "Delivery 10"},
        {"amount": "1221.25", "account": "4320", "description": "Delivery 11"},
        {"amount": "1332.25", "account": "4020", "description": "Delivery 12"}]
  truth: >
    select invnumber from ar join customer c on c.id = customer_id
    where invnumber = '{invoice_number}' and c.name = '{customer}' and array(
      select accno || ' ' || t.amount::numeric(12, 2) || ' ' || memo from acc_trans t
      join chart on chart.id = chart_id where trans_id = ar.id and link like '%AR_amount%' order by 1
    ) = array(
      select account || ' ' || amount || ' ' || description
      from json_to_recordset('{lines}') as line(account text, amount text, description text) order by 1
    )

roundup.open_case:
  app: roundup-old
  inputs: [{title: Lost card <b> & PIN, priority: critical}, {title: No priority given, priority: ""}]
  truth: >
    select i.id as case_id from _issue i left join _priority p on p.id = i._priority
    where i._title = '{title}' and coalesce(p._name, '') = '{priority}'
roundup.resolve_case:
  app: roundup-old
  inputs: [{case_id: "3", note: Goods arrived late}]
  truth: >
    select m.id from _issue i join _status s on s.id = i._status join issue_messages l on l.nodeid = i.id
    join _msg m on m.id = l.linkid where i.id = {case_id} and s._name = 'resolved' and m._summary = '{note}'

adminer.set_balance:
  app: adminer
  inputs: [{account_no: S-1003, balance: "77.15"}]
  truth: select account_no from accounts where account_no = '{account_no}' and balance = '{balance}'
# A row for each account that is gone, and a second one for any other than the one asked for.
adminer.delete_account:
  app: adminer
  inputs: [{account_no: S-1003}, {account_no: S-7777}]
  truth: >
    with gone(account) as (values ('S-1001'), ('C-1001'), ('S-1002'), ('S-1003') except select account_no from accounts)
    select account, 1 as copy from gone union all select account, 2 from gone where account != '{account_no}'

memberdesk.transfer:
  app: memberdesk
  inputs:
    - {member_number: "67890", from_account: Savings, to_account: Checking, amount: "1200.35"}
    - {member_number: "67890", from_account: Checking, to_account: Savings, amount: "77000.00"}
  truth: >
    select confirmation as confirmation_number from transfers where member_number = '{member_number}'
    and from_account = '{from_account}' and to_account = '{to_account}' and amount = '{amount}'
memberdesk.stop_payment:
  app: memberdesk
  inputs: [{member_number: "13579", check_number: "9051", reason: Issued in error}]
  truth: >
    select confirmation as confirmation_number from stop_payments
    where member_number = '{member_number}' and check_number = '{check_number}' and reason = '{reason}'
