"""Under random restyling, reordering and decoys, a target finds the same node or none."""

import random

import pytest

from tests.screen.recorded import (
    ANSWER,
    DETAILS,
    HEADING,
    VIEW,
    Stopped,
    cases,
    field,
    lay_out,
    look_up,
    results,
    which,
)

LAYOUTS, GRIDS = cases("layouts"), cases("grids")
PAGES_TO_A_SEED = 40
HIDING = [
    "hidden",
    "style='opacity:0'",
    "style='position:absolute;left:-9999px'",
    "style='visibility:hidden'",
]
DECORATIONS = ["{}", "{}", "{}:", "{}&nbsp;:", "* {}", "{} <i>*</i>", "<font color=navy>{}</font>"]
MARKUP = ["{}", "{}", "<span>{}</span>", "<b>{}</b>", "<span class=a><i>{}</i></span>"]
DECOYS = ["$3.00", "Closed", "J. Reed", "01/01/2001", "204551", ""]


def restyled(rng, pairs):
    label, value = rng.choice(DECORATIONS), rng.choice(MARKUP)
    case = rng.choice([str, str.upper, str.lower])
    pairs = [(label.format(case(k)), value.format(v)) for k, v in rng.sample(pairs, len(pairs))]
    name = rng.choice(sorted(LAYOUTS))
    return name, lay_out(LAYOUTS[name], pairs)


def lookalike(rng, label):
    return rng.choice(["Prior {}", "{} Code", "{} (old)", "Officer", "Branch"]).format(label)


@pytest.mark.parametrize("seed", [0, 1, 2, 107, 114, 123])
def test_a_value_is_the_right_one_or_a_stop(see, seed):
    rng = random.Random(seed)
    answered = 0
    for _ in range(PAGES_TO_A_SEED):
        shown, victim = dict(DETAILS), rng.choice(sorted(ANSWER))
        fault = rng.choice([None, None, None, "blank", "gone", "twin"])
        pairs = [
            (lookalike(rng, rng.choice(sorted(DETAILS))), rng.choice(DECOYS)) for _ in range(rng.randrange(4))
        ]
        if fault == "twin":
            pairs.append((victim, rng.choice(DECOYS[:-1])))
        elif fault == "blank":
            shown[victim] = ""
        elif fault == "gone":
            del shown[victim]
        name, html = restyled(rng, [*shown.items(), *pairs])
        hidden = f"<div {rng.choice(HIDING)}>{restyled(rng, [(victim, '$1.00')])[1]}</div>"
        got = look_up(see(f"{HEADING}{hidden}{html}<p>Printed today</p>"))
        for label, value in got.items():
            right = value == ANSWER[label] and not (fault and label == victim)
            assert right or isinstance(value, Stopped), (name, fault, label, value, html)
        answered += got == ANSWER
    assert answered >= PAGES_TO_A_SEED // 4


@pytest.mark.parametrize("seed", range(3))
def test_a_field_is_the_right_one_or_a_stop(see, seed):
    rng = random.Random(seed)
    found = 0
    for _ in range(PAGES_TO_A_SEED):
        pairs = [
            (lookalike(rng, "Loan Number"), "<input size=5 name=other>") for _ in range(rng.randrange(1, 4))
        ]
        wanted = rng.choice(
            ["<input size=5 name=right>"] * 3 + ["<input size=5 name=unseen hidden>", "20455"]
        )
        name, html = restyled(rng, [*pairs, ("Loan Number", wanted)])
        got = which(see(f"<h2>Inquiry</h2>{html}"), field("Loan Number"))
        assert got == "right" or isinstance(got, Stopped), (name, got, html)
        found += got == "right"
    assert found >= PAGES_TO_A_SEED // 3


@pytest.mark.parametrize("seed", range(3))
def test_a_row_is_the_right_one_or_a_stop(see, seed):
    rng = random.Random(seed)
    near = ["204551", "120455", "20455-1", "2045", "020455", "20455.0", "", "***20455", "20455", "20455"]
    for _ in range(PAGES_TO_A_SEED):
        numbers, name = rng.sample(near, rng.randrange(1, 7)), rng.choice(sorted(GRIDS))
        borrower = rng.choice(["Ann Lee", "20455", "", "<b>Ann</b> <i>Lee</i>", "Ann<br>Lee"])
        html = results(GRIDS[name], numbers, rng.sample(range(3), 3), borrower)
        got = which(see(html), VIEW)
        if numbers.count("20455") == 1:
            assert isinstance(got, Stopped) or got == str(numbers.index("20455")), (name, html)
        else:
            assert isinstance(got, Stopped), (name, html)
