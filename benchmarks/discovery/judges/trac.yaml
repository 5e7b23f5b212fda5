trac.ticket:
  app: trac
  inputs: [{ticket_number: "7"}, {ticket_number: "60"}, {ticket_number: "777"}]
  truth: >
    select status, owner, value as amount from ticket t join ticket_custom c on c.ticket = t.id where id = {ticket_number}
trac.by_reference:
  app: trac
  inputs: [{reference: R5004}, {reference: R5070}, {reference: R7777}]
  truth: select priority, component from ticket where summary like '% {reference}'
trac.milestone_progress:
  app: trac
  inputs: [{milestone: January}]
  truth: select sum(status = 'closed') as closed, sum(status != 'closed') as active from ticket where milestone = '{milestone}'
# January has three pages, and April no ticket.
trac.milestone_tickets:
  app: trac
  inputs: [{milestone: January}, {milestone: April}]
  truth: select summary, owner, status from ticket where milestone = '{milestone}'
trac.new_ticket:
  app: trac
  inputs: [{summary: Lost card <b> & PIN, component: Cards, amount: "1300.05"}]
  truth: >
    select id as ticket_number from ticket t join ticket_custom c on c.ticket = t.id
    where summary = '{summary}' and component = '{component}' and cast(value as real) = {amount}
