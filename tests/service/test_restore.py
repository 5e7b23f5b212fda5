"""A backup is restored over a service that has paid since."""

import pytest

from benchmarks.cluster import TRANSFER, Cluster, transfer_of
from corebank_agent.control.backup import back_up, restore
from corebank_agent.control.journal import Journal
from corebank_agent.control.journal_schema import writes
from corebank_agent.evidence.reader import load_run
from corebank_agent.service.models import Principal
from corebank_agent.service.node import Node
from corebank_agent.service.uploads import Upload
from corebank_agent.workflow.lists import ListProgram, row_key
from tests.service.steps import card_for, decide, posted, refusal, result_of, transfer
from tests.service.test_keeping_going import IN_MEMORY, serving, sweep


@pytest.mark.campaign
@pytest.mark.parametrize("accepted", [False, True])
def test_no_ending_hides_a_write_that_was_made_since_the_backup(tmp_path, desk, accepted):
    amounts = [f"{8 + accepted}.6{n}" for n in range(6)]
    with Cluster(tmp_path / "home", IN_MEMORY) as cluster:
        agent, operator = serving(cluster, desk)
        paid, unpaid = (transfer(agent, each).json()["run_id"] for each in amounts[:2])
        swept, declined, idle, repeated = (sweep(agent, each) for each in amounts[2:])
        cards = {
            each: card_for(operator, each)["id"] for each in (paid, unpaid, swept, declined, idle, repeated)
        }
        backup = back_up(cluster.settings, tmp_path).path
        for run_id in (paid, swept, declined, repeated):
            decide(operator, run_id).raise_for_status()
            assert result_of(operator, run_id)["effect"] == "verified"
        cluster.server.terminate()
        cluster.store._unsynced.dispose()
        restore(cluster.settings, backup, force=True)
        if accepted:
            Journal(cluster.settings).check.accept("ada", "There is no newer backup.")

        cluster.serve("--base-url", desk.url)
        operator.base_url = f"{cluster.url}/v1"
        operator.post(f"/interventions/{cards[declined]}/decline", json={}).raise_for_status()
        decide(operator, repeated).raise_for_status()
        for run_id in (paid, unpaid, swept, idle):
            operator.post(f"/runs/{run_id}/cancel").raise_for_status()
        for run_id, amount in zip(cards, amounts, strict=True):
            result, made = result_of(operator, run_id), posted(desk, amount)
            assert (made, result["effect"]) in ((1, "verified"), (0, "none")), result
            assert ("Nothing was" in result["error"]["message"]) == (not made), result
        assert refusal(operator.post(f"/interventions/{cards[paid]}/approve"))[1] == "intervention_closed"
        assert load_run(cluster.settings, paid).result["status"] == "success"


def test_a_list_whose_write_was_put_back_is_not_told_to_take_a_new_key(tmp_path):
    inputs, who = transfer_of("8.70"), Principal("ann", "operator")
    listed = f"idempotency_key,{','.join(inputs)}\nmonday,{','.join(inputs.values())}\n".encode()
    with Cluster(tmp_path) as cluster:
        runs, journal = Node(cluster.settings, base_url="http://127.0.0.1").runs, cluster.journal
        (row,) = Upload(runs, journal, who, TRANSFER, listed, None)._rows
        program = ListProgram(runs.capability(who, TRANSFER))
        key = program.write_key(*program.write_steps, row_key(row))
        claim = journal.claim(runs.deployment(None).scope, TRANSFER, key, row.inputs, "rep-1", {})
        claim.intent("confirm")
        claim.finish({"effect": "verified"})
        cluster.store.change(writes.delete())
        journal.check.accept("ada", "There is no newer backup.")

        report = Upload(runs, journal, who, TRANSFER, listed, None).report()
        assert (report["made"], report["faults"], report["totals"]) == (1, [], {})
