"""What a reviewer is shown of a change, and the withdrawal of an approval."""

import json
import shutil
from pathlib import Path

import pytest

from corebank_agent.capability.approvals import withdraw_reviews, withdrawals
from corebank_agent.capability.catalog import Catalog
from corebank_agent.capability.diff_words import diff_in_words
from corebank_agent.capability.keys import public_key
from corebank_agent.capability.schema import Capability
from corebank_agent.capability.seal import content, load_capability
from corebank_agent.settings import load_settings

TRANSFER = Path(__file__).parent.parent / "capabilities/memberdesk.transfer@1.0.0.yaml"


def test_a_withdrawal_is_signed_and_leaves_a_record_that_a_release_can_read(tmp_path):
    theirs = load_settings(home=tmp_path / "theirs")
    theirs.capabilities_dir.mkdir(parents=True)
    shutil.copy(TRANSFER, theirs.capabilities_dir)
    Catalog(theirs).approve(TRANSFER.stem, "ann")
    ours = load_settings(home=tmp_path / "ours", trusted_keys=[public_key(theirs)])
    shutil.copytree(theirs.capabilities_dir, ours.capabilities_dir)
    catalog = Catalog(ours)
    path = catalog.approve(TRANSFER.stem, "ben").path

    withdraw_reviews(ours, path, "cy", "Wrong account")
    assert catalog.offered() == []
    said = sorted((each.approval.by, each.by, each.reason) for each in withdrawals(ours, path))
    assert said == [("ann", "cy", "Wrong account"), ("ben", "cy", "Wrong account")]

    assert catalog.approve(TRANSFER.stem, "di").approved_by == "di"
    record = json.loads((path.parent / "approvals" / f"{path.stem}.json").read_text())
    released = json.loads((Path(__file__).parent / "fixtures/approval-format-1.json").read_text())
    assert (record.keys(), record["approvals"][0].keys()) == (
        released.keys(),
        released["approvals"][0].keys(),
    )

    for file in path.parent.glob("approvals/withdrawn/*/*.json"):
        file.write_text(file.read_text().replace('"cy"', '"ann"'))
    assert withdrawals(ours, path) == []


def texts(value, place=()):
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from texts(item, (*place, key))
    elif isinstance(value, str):
        yield place


@pytest.mark.parametrize(
    "section", ["description", "inputs", "sign_on", "steps", "screens", "outcomes", "recovery"]
)
def test_a_change_to_any_text_is_shown_in_words(section):
    old, tried = load_capability(TRANSFER), 0
    for *parents, last in texts(content(old)[section], (section,)):
        holder = changed = content(old)
        for key in parents:
            holder = holder[key]
        holder[last] += "zork"
        try:
            new = Capability.model_validate(changed)
        except ValueError:
            continue
        said = " ".join(line for row in diff_in_words(old, new) for line in (row.where, *row.new))
        assert "zork" in said, (parents, last)
        assert '{"' not in said
        assert "{'" not in said
        tried += 1
    assert tried
