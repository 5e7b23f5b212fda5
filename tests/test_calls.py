"""What a request calls, and how sealed requests are matched by it."""

import json

import pytest

from corebank_agent.replay.request_patterns import matcher
from corebank_agent.surface.requests import Network

SOAP = '<s:Envelope xmlns:s="u"><s:Header/><s:Body>\n<b:PayLoan xmlns:b="v"/></s:Body></s:Envelope>'
PARTS = '--x\r\nContent-Disposition: form-data; name="__EVENTTARGET"\r\n\r\nlist\r\n--x--\r\n'
TWO = 'query Find($n: In = {a: "}"}) { loan { id } } # mutation No {\nmutation Pay { pay { id } }'
CALLS = [
    ({"jsonrpc": "2.0", "method": "loan.pay"}, "loan.pay"),
    ({"id": 1, "method": "model.loan.read", "params": []}, "model.loan.read"),
    ([{"method": "a", "params": []}, {"method": "b", "params": []}, {"x": 1}], "a,b,unnamed"),
    ({"method": "call", "params": {"model": "loan", "method": "write", "args": []}}, "call.loan.write"),
    ({"action": "Loans", "method": "pay", "tid": 4}, "Loans.pay"),
    ({"query": "{ mine: loans { id } }"}, "query:loans"),
    ({"query": "fragment F on L { id } mutation($a: Int) { pay(a: $a) { ...F } }"}, "mutation:pay"),
    ({"query": TWO, "operationName": "Pay"}, "mutation:Pay"),
    ({"query": TWO, "operationName": "Find"}, "query:Find"),
    ({"operationName": "Pay", "extensions": {}}, "Pay"),
    (SOAP, "PayLoan"),
    ("<methodCall><methodName>loan.pay</methodName></methodCall>", "loan.pay"),
    ("__EVENTTARGET=grid&__EVENTARGUMENT=Delete%240", "grid:Delete"),
    ("__EVENTTARGET=&save=Save", "submit"),
    (PARTS, "list"),
    ("javax.faces.source=form%3Asave", "form:save"),
    ("op=save&method=Wire", "save"),
    ({"method": "Wire", "amount": "3.00"}, None),
    ({"query": "Ada Finch"}, None),
    ({"query": "{ loans { id } }", "title": "My saved report"}, None),
    ({"query": '{"match": {"name": "Ada"}}'}, None),
    ({"action": "Pay 3.00 to Ada"}, None),
    ("[" * 5000, None),
    ("--", None),
]


@pytest.mark.parametrize(("body", "call"), CALLS, ids=range(len(CALLS)))
def test_a_request_is_named_by_its_call(body, call):
    sent = (body if isinstance(body, str) else json.dumps(body)).encode()
    named = Network("http://app").name("POST", "http://app/api", sent, by_script=True)
    assert named == "POST /api" + (f" calls {call}" if call else "")


def test_a_plain_form_is_not_named_by_its_button_whose_words_may_be_translated():
    assert Network("http://app").name("POST", "http://app/a", b"action=Save", by_script=False) == "POST /a"


@pytest.mark.parametrize(
    ("template", "request_name", "matches"),
    [
        ("POST /api", "POST /api calls pay", True),  # as capabilities were sealed before calls were
        ("POST /*", "POST /api calls urn:a/pay", True),
        ("POST /api calls read", "POST /api calls read", True),
        ("POST /api calls read", "POST /api calls pay", False),
        ("POST /api calls read", "POST /api calls read,pay", False),
        ("POST /api calls read", "POST /api", False),
        ("POST /api calls rows$ctl*$open", "POST /api calls rows$ctl07$open", True),
    ],
)
def test_a_sealed_call_allows_no_other(template, request_name, matches):
    assert matcher([template])(request_name) is matches
