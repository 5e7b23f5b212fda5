"""Markup as it was written in 2003: layout tables, labels in neighbouring cells, no ids."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from html import escape

from fastapi.responses import HTMLResponse

from mockapp.bank import BUSINESS_DATE
from mockapp.switches import Switches, Tenant


@dataclass(frozen=True)
class Skin:
    institution: str
    labels: Mapping[str, str]


SKINS: dict[Tenant, Skin] = {
    "riverbend": Skin("Riverbend Credit Union", {}),
    "summit": Skin(
        "Summit Federal Credit Union",
        {"Member Number": "Member ID", "Search": "Look Up", "Savings Balance": "Share Balance"},
    ),
}


class Html(str):
    """Text that is already markup. Any other string is escaped on its way into a page."""


Value = str | Decimal | date


def show(value: Value) -> str:
    if isinstance(value, Html):
        return value
    if isinstance(value, Decimal):
        return f"(${-value:,.2f})" if value < 0 else f"${value:,.2f}"
    if isinstance(value, date):
        return f"{value:%m/%d/%Y}"
    return escape(value)


def join(*parts: Value) -> Html:
    return Html("".join(map(show, parts)))


def tag(element: str, *children: Value, **attributes: str | int) -> Html:
    pairs = "".join(f' {name.rstrip("_")}="{escape(str(value))}"' for name, value in attributes.items())
    end = "" if element == "input" else f"</{element}>"
    return Html(f"<{element}{pairs}>{join(*children)}{end}")


def textbox(name: str, value: str = "", size: int = 14, kind: str = "text") -> Html:
    return tag("input", type=kind, name=name, value=value, size=size, autocomplete="off")


def select(name: str, options: Iterable[str], chosen: str = "") -> Html:
    items = [tag("option", each, **({"selected": ""} if each == chosen else {})) for each in options]
    return tag("select", tag("option", "-- Select --", value=""), *items, name=name)


def hidden(fields: Mapping[str, str]) -> Html:
    pairs = fields.items()
    return Html("".join(f'<input type="hidden" name="{escape(k)}" value="{escape(v)}">' for k, v in pairs))


def message(text: str, kind: str = "error") -> Html:
    return tag("p", text, class_=kind) if text else Html()


class Screen:
    """Builds pages in one tenant's skin and words."""

    def __init__(self, switches: Switches) -> None:
        self.tenant = switches.tenant
        self.skin = SKINS[switches.tenant]
        self.labels = {**self.skin.labels, **switches.rename}

    def label(self, text: str) -> str:
        return self.labels.get(text, text)

    def link(self, text: str, href: str, **attributes: str) -> Html:
        return tag("a", self.label(text), href=href, **attributes)

    def button(self, text: str) -> Html:
        return tag("input", type="submit", value=self.label(text), class_="btn")

    def section(self, title: str) -> Html:
        return tag("h3", self.label(title))

    def pairs(self, *rows: Mapping[str, Value]) -> Html:
        def cells(label: str, value: Value) -> Html:
            return join(tag("td", self.label(label), class_="lbl"), tag("td", value, class_="val"))

        body = [tag("tr", *(cells(label, value) for label, value in row.items())) for row in rows]
        return tag("table", *body, class_="pairs", cellspacing=1, cellpadding=4)

    def grid(self, headers: Sequence[str], rows: Iterable[Sequence[Value]]) -> Html:
        def cell(value: Value) -> Html:
            return tag("td", value, align="right" if isinstance(value, Decimal) else "left")

        head = tag("tr", *(tag("th", self.label(header)) for header in headers))
        body = [tag("tr", *map(cell, row)) for row in rows]
        return tag("table", head, *body, class_="grid", cellspacing=1, cellpadding=4)

    def form(self, action: str, button: str, fields: Mapping[str, Html], method: str = "post") -> Html:
        rows = self.pairs(*({label: control} for label, control in fields.items()))
        return tag("form", rows, tag("p", self.button(button)), method=method, action=action)

    def document(self, title: str, body: Html, status: int = 200) -> HTMLResponse:
        return HTMLResponse(
            '<!DOCTYPE HTML PUBLIC "-//W3C//DTD HTML 4.01 Transitional//EN">\n'
            f'<html lang="en" class="{self.tenant}"><head><title>{escape(title)}</title>'
            '<link rel="stylesheet" href="/static/memberdesk.css"><link rel="icon" href="data:,">'
            f"</head>{body}</html>",
            status,
            headers={"Cache-Control": "no-store"},
        )

    def page(self, title: str, *content: Html, status: int = 200) -> HTMLResponse:
        title = self.label(title)
        banner = tag("tr", tag("td", self.skin.institution, class_="banner"))
        work = tag("tr", tag("td", tag("h2", title), *content, class_="work"))
        footer = tag("tr", tag("td", f"MemberDesk 4.2 - business day {show(BUSINESS_DATE)}", class_="foot"))
        layout = tag("table", banner, work, footer, width="100%", cellspacing=0, cellpadding=0)
        return self.document(f"MemberDesk - {title}", tag("body", layout), status)
