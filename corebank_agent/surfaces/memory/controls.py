"""An HTML control's role, name and state, and what its form sends."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any
from urllib.parse import urljoin

from selectolax.lexbor import LexborNode as Element

from corebank_agent.screen.snapshot import CHECKED, DISABLED, PASSWORD, READONLY, REQUIRED, SUBMIT

_INPUT_ROLES = {"submit": "button", "button": "button", "checkbox": "checkbox", "radio": "radio"}
_TAG_ROLES = {"textarea": "textbox", "select": "combobox", "button": "button"}
_STATES = {"disabled": DISABLED, "readonly": READONLY, "required": REQUIRED, "checked": CHECKED}


def attribute(element: Element | None, name: str, default: str = "") -> str:
    return (element.attributes.get(name) if element else None) or default


def squeeze(text: str) -> str:
    return " ".join(text.split())


def outward(element: Element | None) -> Iterator[Element]:
    while element and element.is_element_node:
        yield element
        element = element.parent


def closest(element: Element, tag: str) -> Element | None:
    return next((each for each in outward(element) if each.tag == tag), None)


def role_of(element: Element) -> str | None:
    if element.tag == "input":
        return _INPUT_ROLES.get(attribute(element, "type"), "textbox")
    return (
        "link" if element.tag == "a" and "href" in element.attributes else _TAG_ROLES.get(element.tag or "")
    )


def submits(element: Element) -> bool:
    return attribute(element, "type", "submit" if element.tag == "button" else "") == "submit"


def value_of(element: Element) -> str:
    """What the control sends. Typing and choosing set its `value` attribute."""
    if "value" in element.attributes:
        return attribute(element, "value")
    if element.tag == "select":
        options = element.css("option[selected]") or element.css("option")
        return value_of(options[0]) if options else ""
    if element.tag == "input":
        return "on" if role_of(element) in ("checkbox", "radio") else ""
    return squeeze(element.text()) if element.tag == "option" else element.text()


def fields_of(form: Element, pressed: Element | None) -> Iterator[tuple[str, str]]:
    for each in form.css(":is(input,select,textarea,button)[name]:not([disabled])"):
        unticked = role_of(each) in ("checkbox", "radio") and "checked" not in each.attributes
        if not unticked and (role_of(each) != "button" or each == pressed):
            yield attribute(each, "name"), value_of(each)


def describe(
    element: Element, role: str, url: str, forms: list[Element]
) -> tuple[str, str, int, dict[str, Any]]:
    """Its name, value, flags and other facts, as the browser's page script gives them."""
    flags = sum(flag for state, flag in _STATES.items() if state in element.attributes)
    value, extra = "", dict[str, Any]()
    if role != "link" and (form := closest(element, "form")):
        forms += [] if form in forms else [form]
        extra["form"], method = forms.index(form), attribute(form, "method", "get").lower()
        extra |= {"method": method} if role == "button" else {"posts": True} if method == "post" else {}
        flags |= SUBMIT * submits(element)
    if attribute(element, "type") == "password":
        flags, value = flags | PASSWORD, "•••" * bool(value_of(element))
    elif role == "textbox":
        value = value_of(element)
        extra |= {"lines": True} if element.tag == "textarea" else {}
    elif role == "combobox":
        options = {value_of(each): squeeze(each.text()) for each in element.css("option")}
        value, extra["options"] = options.get(value_of(element), ""), list(options.values())
        extra |= {} if list(options) == extra["options"] else {"values": list(options)}
    elif role in ("checkbox", "radio"):
        extra["sends"] = value_of(element)
    elif role == "link":
        extra["href"] = urljoin(url, attribute(element, "href"))
    if role != "link" and (field := attribute(element, "name")):
        extra["css"] = f'{element.tag}[name="{field}"]'
    return _name_of(element, role), value, flags, extra


def _name_of(element: Element, role: str) -> str:
    label = closest(element, "label") or element.parser.css_first(f'label[for="{element.id}"]')
    own = attribute(element, "value") if element.tag == "input" and role == "button" else ""
    own = element.text() if element.tag in ("a", "button") else own
    given = attribute(element, "aria-label") or (label.text(deep=False) if label else "")
    return squeeze(given or own or attribute(element, "title") or attribute(element, "placeholder"))
