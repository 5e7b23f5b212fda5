"""What a run does on a surface that cannot hold requests, or cannot mask a picture."""

from dataclasses import replace

import pytest

from corebank_agent.control.approver import Consent
from corebank_agent.control.supervisor import Supervisor
from corebank_agent.replay.replayer import Replayer
from corebank_agent.replay.request import Request
from corebank_agent.surfaces.memory.session import MemoryLauncher, MemorySession
from tests.replay.bench import ending
from tests.replay.ledgers import PAGES, PAY, PAYMENT, RECEIPT
from tests.replay.site import page, serve

pytestmark = pytest.mark.usefixtures("pay")


class CannotHold(MemorySession):
    guarantees = replace(MemorySession.guarantees, holds_requests=False)


class CannotMask(MemorySession):
    async def picture(self, hides):
        return b"a picture that shows secrets"


class Launches(MemoryLauncher):
    def __init__(self, kind):
        super().__init__()
        self.kind = kind

    async def open(self, deployment, allowed_origins=()):
        return self.kind(deployment, allowed_origins, (await super().open(deployment)).client)


class Approver(Supervisor):
    """Notes the request that each approval shows, and whether the write had been clicked by then."""

    def __init__(self):
        self.asked = []

    async def started(self, guarded):
        self.writes = guarded.writes

    async def approve(self, approval):
        self.asked.append((approval.request, self.writes.under_way))
        return Consent("approved", ("ann",))


def pay_on(bench, kind, site, approver, **settings):
    async def run():
        async with Replayer(bench.settings.model_copy(update=settings), Launches(kind)) as replayer:
            return await replayer.run(Request(PAY["id"], PAYMENT, site.url), approver)

    return bench.wait(run())


@pytest.mark.parametrize(
    ("kind", "asked"), [(CannotHold, (None, False)), (MemorySession, ("POST /commit", True))]
)
def test_a_write_that_cannot_be_held_is_approved_before_its_click_and_sent_once(bench, kind, asked):
    approver = Approver()
    with serve(PAGES) as site:
        result = pay_on(bench, kind, site, approver)
    assert approver.asked == [asked]
    assert (ending(result), result.effect, len(site.hits("/commit"))) == (RECEIPT, "verified", 1)


def test_allowed_origins_refuses_a_surface_that_cannot_hold_requests(bench, tmp_path):
    policy = tmp_path / "policy.yaml"
    with serve(PAGES) as site:
        policy.write_text(f"allowed_origins: ['{site.url}']\n")
        result = pay_on(bench, CannotHold, site, Approver(), policy=policy)
    assert (ending(result), result.effect, site.asked) == ("policy_denied", "none", [])


def test_a_stop_stores_no_picture_if_secrets_cannot_be_masked(bench):
    with serve(PAGES | {"/review": page("Closed for the day")}) as site:
        result = pay_on(bench, CannotMask, site, Approver())
    assert result.status == "needs_human"
    assert [row.get("screenshot") for row in bench.rows(result, "stop")] == [None]
    assert not list((bench.home / result.evidence).rglob("*.png"))
