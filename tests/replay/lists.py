"""An account's entries, three to a page, under each kind of pager that applications have."""

import json
import math

from tests.replay.site import form, page, pairs

SIZE = 3
LENGTHS = {"1001": 3, "1002": 2, "1003": 11, "1004": 7}
FIND = page("Suche", form("/list", pairs(Konto="<input name=n>"), "Suchen", "get"))
HEAD = "<tr><th>Beleg</th><th>Betrag</th></tr>"
BESIDE = (
    "<p><a href=/>Neue Suche</a> <a href='/list?n={n}&druck=1'>Drucken</a></p>"
    "<form method=post action=/export><input type=submit value=Exportieren></form>"
)


def entries(number):
    return [(f"B{number}-{n}", f"{n}.50") for n in range(1, LENGTHS[number] + 1)]


def rows(some):
    return "".join(f"<tr><td>{name}</td><td>{amount}</td></tr>" for name, amount in some)


def screen(number, content):
    return page("Buchungen", pairs(Konto=number) + content + BESIDE.format(n=number))


def paged(pager, field="p", first=1, stride=1, source=entries):
    """`pager` takes a function from a page to its address, this page and the last, both counted from 1."""

    def answer(asked):
        number = asked["n"]
        listed, at = source(number), (int(asked[field] or first) - first) // stride + 1
        last = math.ceil(len(listed) / SIZE)

        def to(other):
            return f"/list?n={number}&{field}={(other - 1) * stride + first}"

        table = f"<table>{HEAD}{rows(listed[(at - 1) * SIZE : at * SIZE])}</table>"
        return screen(number, table + (f"<div>{pager(to, at, last)}</div>" if last > 1 else ""))

    return answer


def link(address, name, shown=True):
    return f"<a href='{address}'>{name}</a> " * shown


def words(to, at, last):
    return link(to(at - 1), "Előző", at > 1) + link(to(at + 1), "Következő", at < last)


def last_before_next(to, at, last):
    return link(to(last), "Dernière", at < last) + link(to(at + 1), "Suivante", at < last)


def numbers(to, at, last):
    near = [each for each in range(1, last + 1) if each in (1, last) or abs(each - at) < 2]
    return "Sida " + "".join(f"<b>{each}</b> " if each == at else link(to(each), each) for each in near)


def pictures(to, at, last):
    ways = [(1, "red"), (at - 1, "blue"), (at + 1, "green"), (last, "black")]
    square = "<svg width=16 height=16><path d='M0 0H16V16H0{}' /></svg>"
    return "".join(link(to(other), square.format(name), 0 < other <= last) for other, name in ways)


def choice(to, at, last):
    options = "".join(f"<option value='{to(n)}'{' selected' * (n == at)}>{n}" for n in range(1, last + 1))
    return f"<select onchange='location = this.value'>{options}</select>"


def counted(to, at, last):
    return f"第{at}頁/共{last}頁 " + link(to(at + 1), "下一頁", at < last)


def posted(name, count=""):
    def pager(to, at, last):
        button = form(to(at + 1).partition("&")[0], f"<input type=hidden name=p value={at + 1}>", name)
        return count.format(at=at, last=last) + button * (at < last)

    return pager


def posted_numbers(to, at, last):
    links = "".join(
        f"<span>{n}</span> " if n == at else f"<a href='javascript:__doPostBack({n})'>{n}</a> "
        for n in range(1, last + 1)
    )
    script = "function __doPostBack(n) { turn.p.value = n; turn.submit() }"
    fields = f"<form id=turn method=post action='{to(1).partition('&')[0]}'><input type=hidden name=p></form>"
    return f"{links}{fields}<script>{script}</script>"


def by_script(content, script, source=entries):
    def answer(asked):
        listed = source(asked["n"])
        start = (
            f"const all = {json.dumps([rows([each]) for each in listed])}, n = '{asked['n']}';"
            "const fetched = async (p) => (await fetch(`/rows?n=${n}&p=${p}`)).text();"
        )
        table = f"<table style='position:sticky;top:0'><thead>{HEAD}</thead><tbody id=body></tbody></table>"
        return screen(asked["n"], content.replace("TABLE", table) + f"<script>{start}{script}</script>")

    return answer


def more_rows(asked):
    return rows(entries(asked["n"])[(int(asked["p"]) - 1) * SIZE :][:SIZE])


LOAD_MORE = by_script(
    "TABLE<button id=b>Cargar más</button>",
    "let p = 1; const done = () => { if (p * 3 >= all.length) b.remove() };"
    "b.onclick = async () => { body.innerHTML += await fetched(++p); done() };"
    "body.innerHTML = all.slice(0, 3).join(''); done()",
)
ICON_BUTTONS = by_script(
    "<style>i::before{content:attr(data-c)}</style>TABLE<div id=bar>"
    + "".join(f"<button><i data-c={each}></i></button>" for each in "abcd")
    + "</div>",
    "let p = 1; const last = Math.ceil(all.length / 3);"
    "const show = (to) => { p = Math.min(Math.max(to, 1), last);"
    " body.innerHTML = all.slice(p * 3 - 3, p * 3).join('') }; show(1);"
    "[() => 1, () => p - 1, () => p + 1, () => last]"
    ".forEach((to, at) => bar.children[at].onclick = () => show(to()))",
)
INFINITE = by_script(
    "<div id=port style='height:70px;overflow:auto'>TABLE</div>",
    "let p = 1; body.innerHTML = all.slice(0, 3).join('');"
    "port.addEventListener('scroll', async () => {"
    " if (port.scrollTop + port.clientHeight >= port.scrollHeight - 2)"
    " body.innerHTML += await fetched(++p) })",
)


def virtual(source=entries):
    return by_script(
        "<style>td,th{height:30px;padding:0}table{border-spacing:0}</style>"
        "<div id=port style='height:150px;overflow:auto'><div id=room><div id=window>TABLE</div></div></div>",
        "room.style.height = all.length * 30 + 30 + 'px';"
        "(port.onscroll = () => { const at = Math.floor(port.scrollTop / 30);"
        " room.style.paddingTop = at * 30 + 'px'; room.style.boxSizing = 'border-box';"
        " body.innerHTML = all.slice(at, at + 5).join('') })()",
        source,
    )
