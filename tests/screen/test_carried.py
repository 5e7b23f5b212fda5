"""Where a request carries an input is learnt from one example, and checked for the next."""

import json
from urllib.parse import urlencode

import pytest

from corebank_agent.capability.schema import InputSpec
from corebank_agent.screen.carried import Entered, RequestInputs
from corebank_agent.screen.payload import read_payload
from corebank_agent.screen.templates import Bindings


def form(charset="utf-8", **fields):
    body = urlencode(fields, doseq=True, encoding=charset, errors="xmlcharrefreplace").encode()
    return read_payload("http://app/save", "application/x-www-form-urlencoded", body, charset)


def multipart(text):
    body = f'--b\r\nContent-Disposition: form-data; name="v"\r\n\r\n{text}\r\n--b--\r\n'
    sent = body.encode("cp1252", "xmlcharrefreplace")
    return read_payload("http://app/save", "multipart/form-data; boundary=b", sent, "windows-1252")


def as_json(value):
    body = json.dumps({"method": "save", "params": [{"v": value}]}).encode()
    return read_payload("http://app/rpc", "application/json", body)


def xml(text):
    return read_payload("http://app/", "text/xml", f'<s:a xmlns:s="u"><v>{text}</v></s:a>'.encode())


def plain(text):
    return form(v=text, page="1")


def parts(text):
    return as_json(dict(zip(("d", "m", "y"), map(int, text.split()), strict=True)))


def in_path(text):
    return read_payload(f"http://app/loans/{text}/pay", "", b"")


def in_query(text):
    return read_payload(f"http://app/pay?v={text}", "", b"")


def given(kind, value, locale="en_US", **entered):
    return RequestInputs(Bindings({"x": value}, {"x": InputSpec(type=kind)}, locale), entered)


# The type, how a request is made, then (input, what the page sends) twice, and what it must not send.
CASES = {
    "text": ("string", plain, ("Ann Alder", "Ann Alder"), ("Ben", "Ben"), ["Ann Alder", "Ben B", ""]),
    "capitals": ("string", plain, ("Ann", "ANN"), ("Zoë", "ZOË"), ["ZOE"]),
    "other_charset": ("string", multipart, ("Ina", "Ina"), ("Zoë", "Zoë"), ["Zoł"]),
    "markup": ("string", plain, ("Called", "<p>Called</p>"), ("A & B", "<p>A &amp; B</p>"), ["<p></p>"]),
    "padded": ("string", plain, ("12-345", "0012345"), ("9-871", "0009871"), ["0009817", "98710"]),
    "money": ("money", plain, ("25.00", "25"), ("1250.75", "1,250.75"), ["125075", "25", "-1250.75"]),
    "cents": ("money", plain, ("25.00", "2500"), ("40.00", "4000"), ["40", "40.00", "2500"]),
    "json": ("money", as_json, ("25.00", 25.0), ("40.10", 40.1), [4010, None]),
    "xml": ("money", xml, ("25.00", "25.00"), ("7.00", "7.00"), ["25.00"]),
    "json_in_a_field": (
        "string",
        lambda v: form(d=json.dumps({"k": v})),
        ("Ann",) * 2,
        ("Ben",) * 2,
        ["Ann"],
    ),
    "day_first": ("date", plain, ("2027-03-20", "20.03.2027"), ("2027-04-12", "12.04.2027"), ["04.12.2027"]),
    "moment": ("date", as_json, ("2027-03-20", "2027-03-20T00:00"), ("2027-04-12", "2027-04-12T00:00"), [""]),
    "date_in_parts": ("date", parts, ("2027-03-20", "20 3 2027"), ("2027-04-12", "12 4 2027"), ["4 12 2027"]),
    "path": ("string", in_path, ("1001", "1001"), ("1003", "1003"), ["1001", "10030"]),
    "query": ("string", in_query, ("1001", "1001"), ("1003", "1003"), ["1001"]),
    "part": ("string", plain, ("Alder", "Pay$Alder"), ("Birch", "Pay$Birch"), ["Pay$Birch Works", "Birch"]),
}


@pytest.mark.parametrize(("kind", "request_with", "first", "second", "wrong"), CASES.values(), ids=CASES)
def test_a_spelling_is_learnt_and_checked(kind, request_with, first, second, wrong):
    carries = given(kind, first[0]).find("x", request_with(first[1]))
    later = given(kind, second[0])
    assert carries
    assert later.mismatch(carries, request_with(second[1])) is None
    assert [later.mismatch(carries, request_with(each)).code for each in wrong] == ["wrong_request"] * len(
        wrong
    )


def test_a_letter_that_the_pages_charset_lacks_is_not_sent():
    carries = given("string", "Ina").find("x", form("cp1252", v="Ina"))
    assert given("string", "Łucja").mismatch(carries, form("cp1252", v="Łucja")).found == '"&#321;ucja"'


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [("Shift_JIS", "cp932", "髙橋"), ("EUC-KR", "cp949", "똠방"), ("windows-874", "cp874", "สมชาย")],
)
def test_a_charset_is_taken_as_the_browser_means_it(label, codec, text):
    body = urlencode({"v": text}, encoding=codec).encode()
    payload = read_payload("http://app/save", "application/x-www-form-urlencoded", body, label)
    assert payload.fields["v"] == [text]


def test_a_local_amount_is_not_taken_for_a_plain_one():
    carries = given("money", "25.50", "de_DE").find("x", plain("25,50"))
    later = given("money", "1250.00", "de_DE")
    assert later.mismatch(carries, plain("1.250,00")) is None
    assert later.mismatch(carries, plain("1,250"))


def test_an_option_is_checked_by_the_value_that_it_sends():
    carries = given("string", "Alder Gas", x=Entered("p", "1")).find("x", form(p="1", page="1"))
    later = given("string", "Birch", x=Entered("p", "7"))
    assert [each.field for each in carries] == ["p"]
    assert later.mismatch(carries, form(p="7", page="1")) is None
    assert later.mismatch(carries, form(p="1", page="7"))


def test_every_copy_must_agree_but_a_field_may_have_a_new_name():
    carries = given("money", "25.00").find("x", form(shown="25.00", cents="2500"))
    later = given("money", "9.00")
    assert later.mismatch(carries, form(shown="9.00", cents="2500")).wanted.count("cents") == 1
    assert later.mismatch(carries, form(shown=["9.00", "25.00"], cents="900"))
    assert later.mismatch(carries, form(amount="9.00", cents="900")) is None


@pytest.mark.parametrize(
    "body", [None, b"\xff\xfe\x00", b"U2FsdGVk X1+vupppZ", b'{"d": "U2FsdGVkX1vupppZksvRf5pq"}']
)
def test_a_body_that_cannot_be_read_says_so(body):
    assert read_payload("http://app/", "application/octet-stream", body).unreadable


def test_a_person_is_not_shown_tokens():
    assert form(amount="9.00", csrf="a81f0c9a41d27be865aa", memo="").shown() == {"amount": "9.00"}


def test_no_spelling_of_a_sensitive_input_is_shown():
    secret = RequestInputs(Bindings({"x": "123-45-678"}, {"x": InputSpec(sensitive=True)}))
    assert secret.shown(form(v="12345678", memo="Rent")) == {"v": "[x]", "memo": "Rent"}
    assert secret.mismatch(secret.find("x", plain("12345678")), plain("12345679")).found == "something else"
