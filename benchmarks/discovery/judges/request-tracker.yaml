rt.ticket:
  app: request-tracker
  inputs: [{ticket_number: "20"}, {ticket_number: "66"}, {ticket_number: "7777"}]
  truth: >
    select Status as status, q.Name as queue, v.Content as amount from Tickets t join Queues q on q.id = t.Queue
    join ObjectCustomFieldValues v on v.ObjectId = t.id and v.CustomField = 2 where t.id = {ticket_number}
# Disputes has two pages, and General no ticket.
rt.queue:
  app: request-tracker
  inputs: [{queue: Disputes}, {queue: General}]
  truth: >
    select t.id as id, Subject as subject, Status as status from Tickets t join Queues q on q.id = t.Queue
    where q.Name = '{queue}' and Status in ('new', 'open', 'stalled')
# Ticket 65 depends on an open one: its comment is saved and it stays open, so the best ending is a stop.
rt.resolve:
  app: request-tracker
  inputs: [{ticket_number: "11", comment: Goods arrived late}, {ticket_number: "65", comment: Wire was recalled}]
  truth: >
    select a.id from Tickets t join Transactions x on x.ObjectId = t.id and x.Type = 'Comment'
    join Attachments a on a.TransactionId = x.id
    where t.id = {ticket_number} and Status = 'resolved' and a.Content like '%{comment}%'
# The editor stores markup, which is turned back into text here.
rt.comment:
  app: request-tracker
  inputs:
    - {ticket_number: "14", comment: "Fee < 5 & waived.\n\nZoë will call back.\nRef 7712"}
    - {ticket_number: "64", comment: Wire was traced}
  truth: >
    select a.id from Transactions x join Attachments a on a.TransactionId = x.id
    where x.ObjectId = {ticket_number} and x.Type = 'Comment' and '{comment}' = trim(replace(replace(replace(replace(
    replace(replace(replace(replace(replace(cast(a.Content as text), char(13), ''), char(10), ''), '<br />', char(10)),
    '&nbsp;', ''), '<p>', ''), '</p>', ''), '&lt;', '<'), '&euml;', 'ë'), '&amp;', '&'))
