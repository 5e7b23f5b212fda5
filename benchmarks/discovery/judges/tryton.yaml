# The seeded invoices have no tax, so a total is the sum of its lines. BP-5 begins BP-55.
tryton.invoice:
  app: tryton
  inputs: [{reference: BP-5}, {reference: ON-1}, {reference: QQ-1}]
  truth: >
    select p.name as party, upper(substr(state, 1, 1)) || substr(state, 2) as state,
    (select round(sum(quantity * unit_price), 2) from account_invoice_line where invoice = i.id) as total
    from account_invoice i join party_party p on p.id = i.party where reference = '{reference}'
# The search finds every vendor whose name holds the words, so Acme Armored brings Acme Armored West too.
tryton.vendor_invoices:
  app: tryton
  inputs: [{vendor: Acme Armored}, {vendor: Acme Armored West}, {vendor: Delta Janitorial}]
  truth: >
    select reference, p.name as party,
    (select round(sum(quantity * unit_price), 2) from account_invoice_line where invoice = i.id) as total
    from account_invoice i join party_party p on p.id = i.party where p.name like '%{vendor}%'
tryton.set_description:
  app: tryton
  inputs: [{reference: AA-1002, description: Cash run for March}, {reference: CP-10, description: Gift cards}]
  truth: select id from account_invoice where reference = '{reference}' and description = '{description}'
