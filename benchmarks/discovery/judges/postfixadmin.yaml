postfix.domain:
  app: postfixadmin
  inputs: [{domain: cards.test}, {domain: bank.test}, {domain: ards.test}]
  truth: select description, maxquota as mailbox_quota from domain where domain = '{domain}'
# gus.larch is on the third page of its domain's list.
postfix.mailbox:
  app: postfixadmin
  inputs: [{address: gus.larch@bank.test}, {address: ben.fir@cards.test}, {address: zed.yew@cards.test}]
  truth: select name, quota / 1024000 as quota from mailbox where username = '{address}'
# bank.test has three pages, and newcards.test no mailbox.
postfix.mailboxes:
  app: postfixadmin
  inputs: [{domain: bank.test}, {domain: wires.test}, {domain: newcards.test}]
  truth: select username as email, name, quota / 1024000 as quota from mailbox where domain = '{domain}'
# The second quota is over the domain's limit. The task declares no such outcome, so the best ending is a stop.
postfix.set_quota:
  app: postfixadmin
  inputs: [{address: gus.elm@cards.test, quota: "250"}, {address: ben.elm@wires.test, quota: "900"}]
  truth: select username from mailbox where username = '{address}' and quota = {quota} * 1024000
# The second alias exists already.
postfix.add_alias:
  app: postfixadmin
  inputs:
    - {alias: recalls, domain: wires.test, forward_to: ann.oak@bank.test}
    - {alias: help, domain: bank.test, forward_to: gus.fir@bank.test}
  truth: select address from alias where address = '{alias}@{domain}' and goto = '{forward_to}'
