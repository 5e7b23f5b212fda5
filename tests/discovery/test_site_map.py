"""Two discoveries on one application, with the local planner ranking by words."""

from corebank_agent.capability.deployment import load_deployment
from corebank_agent.discovery.discover import Discovery
from corebank_agent.discovery.explore.site_map import SiteMap, load_map
from corebank_agent.discovery.planners.local.planner import LocalPlanner
from corebank_agent.discovery.task import Task
from corebank_agent.evidence.reader import load_run
from corebank_agent.settings import load_settings
from mockapp import PASSWORD, USERNAME
from mockapp.testing import serve
from tests.discovery.fake_model import launcher, run

TASK = {
    "goal": "Look a member up.",
    "secrets": ["username", "password"],
    "inputs": {"member": "12345"},
}


def test_the_second_task_signs_on_from_the_map(tmp_path, monkeypatch):
    monkeypatch.setenv("COREBANK_SECRET_USERNAME", USERNAME)
    monkeypatch.setenv("COREBANK_SECRET_PASSWORD", PASSWORD)
    settings = load_settings(home=tmp_path, embedding_model=str(tmp_path))

    def decisions(url, **said):
        task = Task.model_validate(TASK | said)
        result = run(
            Discovery(
                settings, launcher(settings), task, load_deployment(settings, None, url), LocalPlanner()
            ).run()
        )
        assert result.status == "success", result.error
        return len(load_run(settings, result.run_id).rows_of("decision"))

    with serve() as desk:
        first = decisions(
            desk.url, id="desk.name", outputs={"name": "string"}, check_with=[{"member": "67890"}]
        )
        # One to explore and rehearse and one to prove, since applications limit how often one may sign on.
        assert len(desk.records()["sign_ons"]) == 2
        assert decisions(desk.url, id="desk.status", outputs={"status": "string"}) == first - 1

    [path] = (tmp_path / ".corebank/maps").iterdir()
    assert not [
        data for data in ("12345", "Ellison", "4,210", USERNAME, PASSWORD) if data in path.read_text()
    ]
    known = load_map(path)
    assert "Member Number" in known.routes[0].asks
    assert not known.sign_on_for(Task.model_validate(TASK | {"id": "desk.other", "secrets": ["password"]}))


def test_a_damaged_map_is_an_empty_one(tmp_path):
    (tmp_path / "map.json").write_text('{"format": 2')
    assert load_map(tmp_path / "map.json") == SiteMap()
