"""The same words in new markup, and what a stop says of them."""

import pytest

from corebank_agent.capability.schema import Screen, TextCheck, TitleCheck
from corebank_agent.screen.conditions import mismatch
from corebank_agent.screen.templates import Bindings

OFFICE = Screen(shows=[TextCheck(text="Back office")])
FIELDS = "<form><div><label>User: <input></label></div><button>Go</button></form>"
MASTHEAD = "<div><a href='/'>Back office</a></div>"


@pytest.mark.parametrize(
    "html",
    [
        f"<h1><a href='/'>Back office</a></h1>{FIELDS}",
        f"{MASTHEAD}{FIELDS}",
        f"<a class=skip href='#main'>Skip</a>{MASTHEAD}<button>Theme</button>{FIELDS}",
        f"<div><span class=a>Back</span> <a href='/'>office</a></div>{FIELDS}",
    ],
)
def test_a_heading_survives_new_markup(see, html):
    assert mismatch(OFFICE, see(html), Bindings()) is None


@pytest.mark.parametrize(
    "html",
    [
        f"{MASTHEAD}<div><a href='/b'>Reports</a></div>{FIELDS}",
        f"{MASTHEAD}<h1>Transfer</h1>{FIELDS}",
        f"{MASTHEAD}<p>Something went wrong.</p>",
        f"<p>Choose one.</p>{MASTHEAD}{FIELDS}",
    ],
)
def test_a_link_on_another_screen_is_no_heading(see, html):
    stop = mismatch(OFFICE, see(html), Bindings())
    assert stop.found.startswith("those words only as the name of a link, not as a heading or a message")


def test_a_link_never_stands_for_the_screen_after_a_write(see):
    assert mismatch(OFFICE.model_copy(update={"seen_once": True}), see(MASTHEAD + FIELDS), Bindings())


def test_a_stop_shows_what_differs(see):
    shown = see("<h1>Back office (test)</h1>")
    assert mismatch(OFFICE, shown, Bindings()).found == 'those words only as a part of "Back office (test)"'
    titled = Screen(shows=[TitleCheck(title="Back office (test)")])
    assert mismatch(titled, shown, Bindings()).found.startswith("no page title, on a screen")
