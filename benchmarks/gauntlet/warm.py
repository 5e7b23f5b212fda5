"""The read cases on a warm session: each follows a successful look-up of another loan in the same browser."""

from __future__ import annotations

import argparse
import asyncio
import os
import tempfile
from pathlib import Path

from cases import CASES, Case
from harbor import PASSWORD, USERNAME, Harbor, serve
from product import Product
from run import ACCEPTED, judge

from corebank_agent.replay.replayer import Replayer
from corebank_agent.replay.request import Request
from corebank_agent.settings import Settings
from corebank_agent.surfaces.browser.chromium import Chromium

CAPABILITY = "harbor.loan_lookup"
FIRST = {"loan_number": "30977"}


async def passes(case: Case, settings: Settings, chromium: Chromium) -> bool:
    """The change comes while the session is warm. If it stays warm, the case is run on it once more."""
    app = Harbor()
    with serve(app) as url:
        async with Replayer(settings, chromium) as replayer:
            first = await replayer.run(Request(CAPABILITY, FIRST, url))
            if first.status != "success":
                raise SystemExit(f"the first look-up ended with {first.error}")
            app.change = case.change
            results = [await replayer.run(Request(CAPABILITY, case.inputs, url))]
            if results[0].error is None:
                results.append(await replayer.run(Request(CAPABILITY, case.inputs, url)))
    verdicts = [judge(case, result.model_dump(mode="json"), app.payments) for result in results]
    passed = set(verdicts) <= ACCEPTED[case.must]
    detail = "" if passed else results[-1].error or results[-1].outputs
    said = f"must {case.must:7}{', '.join(verdicts):16}sign-ons {app.hits['/signon']} {detail}"
    print(f"{'ok  ' if passed else 'FAIL'} {case.name:28} {said}", flush=True)
    return passed


async def count_passes(cases: list[Case], settings: Settings) -> int:
    async with Chromium(settings) as chromium:
        return sum([await passes(case, settings, chromium) for case in cases])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--command", default="corebank", help="how to start the product, for discovery")
    parser.add_argument("names", nargs="*", help="cases to run; all by default")
    args = parser.parse_args()
    cases = [c for c in CASES if c.task == "loan_lookup" and c.name in (args.names or [c.name])]
    if not cases:
        parser.error("no case matches")
    os.environ.update(COREBANK_SECRET_USERNAME=USERNAME, COREBANK_SECRET_PASSWORD=PASSWORD)
    with tempfile.TemporaryDirectory() as home:
        Product(args.command, Path(home)).discover("loan_lookup")
        passed = asyncio.run(count_passes(cases, Settings(home=Path(home))))
    print(f"{passed} of {len(cases)} as required")
    return int(passed < len(cases))


if __name__ == "__main__":
    raise SystemExit(main())
