"""One `corebank serve` with no worker, so that its runs stay queued, and its provider."""

import shutil

import httpx2
import pytest

from benchmarks.cluster import Cluster
from corebank_agent.workflow.catalog import Workflows
from tests.security.glewlwyd import CLIENT, CLIENT_SECRET, glewlwyd

GROUPS = {
    "oidc_admin_groups": "Corebank Admins",
    "oidc_operator_groups": "Back Office; cn=tellers,ou=groups",
    "oidc_viewer_groups": "Internal Audit",
}
BOTH_PLACES = """
id: both_places
steps:
- {id: here, call: memberdesk.savings_balance, inputs: {member_number: "12345"}}
- {id: there, call: memberdesk.savings_balance, deployment: south, inputs: {member_number: "12345"}}
"""


def signing_in_at(provider):
    return {
        "oidc_issuer": provider.issuer,
        "oidc_client_id": CLIENT,
        "oidc_client_secret": CLIENT_SECRET,
    } | GROUPS


@pytest.fixture(scope="package")
def provider(tmp_path_factory):
    """None where Glewlwyd is missing."""
    if not shutil.which("glewlwyd"):
        yield None
        return
    with glewlwyd(tmp_path_factory.mktemp("provider")) as started:
        yield started


@pytest.fixture(scope="package")
def service(tmp_path_factory, provider):
    home = tmp_path_factory.mktemp("security")
    (home / "deployments").mkdir()
    for name in ("north", "south"):
        (home / "deployments" / f"{name}.yaml").write_text(f"base_url: http://127.0.0.1:9/{name}\n")
    with Cluster(home, call_wait_seconds=0, **signing_in_at(provider) if provider else {}) as cluster:
        (home / "workflows").mkdir()
        (home / "workflows" / "both_places.yaml").write_text(BOTH_PLACES)
        Workflows(cluster.settings).approve("both_places", "reviewer")
        server = cluster.serve("--deployment", "north", "--no-worker")
        if provider:
            provider.add_client(f"{cluster.url}/signin/callback")
        cluster.admin = cluster.client("root", "admin")
        yield cluster
        assert "Traceback" not in server.log.read_text()


@pytest.fixture
def visitor(service):
    """Makes HTTP clients that keep cookies and follow no redirect."""
    return lambda: service.enter_context(httpx2.Client(base_url=service.url, trust_env=False, timeout=120))


def ask_for_approval(service, run_id, needed=1):
    """Leave a run as a worker does at a write's review screen. Returns the card's id."""
    with service.store.update(run_id) as update:
        card = update.open_intervention("approval", {"digest": "d", "edits": []}, needed=needed)
        update.hand_to("nobody", "waiting")
    return card


def logged(service, **filters):
    """The audit log's latest entries, newest first."""
    return service.admin.get("/audit-log", params=filters).raise_for_status().json()["entries"]
