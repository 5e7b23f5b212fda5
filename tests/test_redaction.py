import base64
import html
import json
from decimal import Decimal
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from corebank_agent.evidence.redaction import Redactor

PASSWORD = 'p@ss "wörd"/1&<'


def knowing(**values):
    redactor = Redactor()
    for label, value in values.items():
        redactor.add(value, label)
    return redactor


@pytest.mark.parametrize(
    "form",
    [
        PASSWORD,
        PASSWORD.upper(),
        quote(PASSWORD),
        quote(PASSWORD, safe="").lower(),
        quote_plus(PASSWORD),
        quote_plus(PASSWORD, encoding="cp1252"),
        json.dumps(PASSWORD)[1:-1],
        html.escape(PASSWORD),
        base64.b64encode(PASSWORD.encode()).decode(),
    ],
)
def test_a_secret_goes_in_every_encoding(form):
    assert knowing(password=PASSWORD).text(f"x{form}y") == "x[redacted password]y"


def test_basic_credentials_go():
    token = base64.b64encode(b"ann:pw").decode()
    assert knowing(username="ann", password="pw").text(token) == "[redacted credentials]"
    assert Redactor().text(f"Basic {token}") == "Basic [redacted credentials]"
    assert not Redactor().hides("Basic Checking")


@pytest.mark.parametrize("label", ["Password", "passbook", "Bypass", "enter_pass", "Pass"])
def test_a_short_secret_leaves_labels_whole(label):
    assert knowing(password="pass").text(label) == label


@pytest.mark.parametrize("around", ["{}", "pw={}&x=1", "a%20{}", "line\\n{}", "密码{}です", '"{}".'])
def test_a_short_secret_goes_as_a_whole_token(around):
    assert knowing(password="pass").text(around.format("pass")) == around.format("[redacted password]")


def test_a_protected_label_stays_but_cannot_shelter_a_distinctive_secret():
    redactor = knowing(username="user", password="MARKER-7731")
    redactor.protect(["Sign on as user", "Hello MARKER-7731"])
    assert redactor.data(["Sign on as user", "I am user", "Hello MARKER-7731"]) == [
        "Sign on as user",
        "I am [redacted username]",
        "Hello [redacted password]",
    ]


def test_keys_and_hashes_are_untouched():
    digest = "sha256:" + "12345678" + "ab" * 28
    redactor = knowing(pin="12345678", name="balance")
    assert redactor.data({"balance": digest}) == {"balance": digest}
    assert knowing(key="ab" * 32).text("ab" * 32) == "[redacted key]"


def test_values_that_are_not_text_are_redacted_too():
    redactor = knowing(amount="12.50", count="731")
    assert redactor.data({"a": Decimal("12.50"), "b": (731, 732, None)}) == {
        "a": "[redacted amount]",
        "b": ["[redacted count]", 732, None],
    }


@pytest.mark.parametrize(
    ("text", "clean"),
    [
        ("SSN 078-05-1120.", "SSN [redacted national id]."),
        ("?q=078%2005%201120", "?q=[redacted national id]"),
        ("046-454-286", "[redacted national id]"),
        ("AB 12 34 56 C", "[redacted national id]"),
        ("4111111111111111", "[redacted card]"),
        ("2026 4111 1111 1111 1111 123", "2026 [redacted card] 123"),
        ("3782-822463-10005", "[redacted card]"),
        ("to <ann.o'neil+x@mail.example.org>", "to <[redacted e-mail]>"),
        ("?to=ann%40example.org&x", "?to=[redacted e-mail]&x"),
    ],
)
def test_personal_data_is_known_by_its_shape(text, clean):
    assert Redactor().text(text) == clean


@pytest.mark.parametrize(
    "text",
    [
        "4111111111111112",
        "2026-12-25 07:00:01",
        "$1,234,567.89",
        "bank.lookup@1.0.0",
        "555-123-4567",
        "1798182000005",
    ],
)
def test_what_only_looks_alike_stays(text):
    assert Redactor().text(text) == text


def test_values_that_overlap_leave_nothing_behind():
    assert knowing(username="ann").text("ann@example.org") == "[redacted e-mail]"
    assert knowing(a="1234-abcd", b="abcd-5678").text("1234-abcd-5678") == "[redacted a]"


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(
    st.text('abİß1 @%."\\é', min_size=1, max_size=12), st.lists(st.text("abİ1 \0.", max_size=8), max_size=4)
)
def test_one_pass_over_many_strings_equals_one_pass_each(secret, others):
    redactor = knowing(secret=secret)
    texts = [*others, f"İ ({secret})"]
    clean = redactor.data(texts)
    assert clean == [redactor.text(text) for text in texts]
    assert ("[redacted secret]" in clean[-1]) == bool(secret.strip())


def test_redacting_twice_changes_nothing():
    redactor = knowing(password="password")
    assert redactor.text(redactor.text("is password")) == "is [redacted password]"


def test_a_planner_is_shown_which_personal_data_is_the_input():
    text = "ann@bank.test | joann@bank.test"
    shown = Redactor().with_placeholders(text, {"ann@bank.test": "address"}, ["address"])
    assert shown == "{address} | [redacted e-mail]"


def test_a_placeholder_does_not_give_away_a_secret_that_is_its_own_name():
    redactor = Redactor()
    redactor.add("password", "password")
    shown = redactor.with_placeholders("Secret {password} is password", {}, ["password"])
    assert shown == "Secret {password} is [redacted password]"
