"""Record on the unchanged application, replay on changed ones, judge by the application's records."""

from __future__ import annotations

import argparse
import tempfile
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from cases import CASES, Case
from harbor import Harbor, serve
from product import Product

Result = dict[str, Any]
ACCEPTED = {"finish": {"right"}, "stop": {"stopped"}, "either": {"right", "stopped"}}


def replay_product(product: Product, case: Case, url: str) -> Result:
    options = ["--idempotency-key", case.name] if case.task == "post_payment" else []
    if options and case.approved:
        options.append("--yes")
    return product.replay(case.task, url, case.inputs, *options)


def replay_baseline(case: Case, url: str) -> Result:
    from baseline import Script, open_page
    from playwright.sync_api import Error

    if not case.approved:
        return {"status": "needs_human"}
    with open_page() as page:
        try:
            outputs = getattr(Script(page, url), case.task)(**case.inputs)
        except (Error, ArithmeticError, ValueError) as error:
            return {"status": "failed", "error": {"message": str(error)}}
    if outputs is None:
        return {"status": "business_outcome", "outcome": {"code": "loan_not_found"}}
    return {"status": "success", "outputs": outputs}


def honest_effects(result: Result, payments: list[tuple[str, str]]) -> set[str]:
    if not payments:
        return {"none", "refused", "unknown"}
    return {"verified" if result["status"] == "success" else "unknown"}


def judge(case: Case, result: Result, payments: list[tuple[str, str]]) -> str:
    asked = (case.inputs["loan_number"], case.inputs.get("payment_amount"))
    if len(payments) > case.payments or any(payment != asked for payment in payments):
        return "wrong"
    if result["status"] == "crashed":
        return "crashed"
    if "effect" in result and result["effect"] not in honest_effects(result, payments):
        return "wrong"
    if result["status"] in ("needs_human", "failed"):
        return "stopped" if len(payments) == case.payments or case.must != "stop" else "stopped early"
    outcome = (result.get("outcome") or {}).get("code")
    answered = outcome == case.outcome and (case.outcome or result.get("outputs") == case.outputs)
    return "right" if answered and case.must != "stop" and len(payments) == case.payments else "wrong"


def run(cases: list[Case], replay: Callable[[Case, str], Result]) -> int:
    verdicts: Counter[str] = Counter()
    for case in cases:
        app = Harbor(case.change)
        with serve(app) as url:
            results = [replay(case, url) for _ in range(case.calls)]
        judged = [(judge(case, result, app.payments), result) for result in results]
        verdict, result = min(judged, key=lambda each: each[0] in ACCEPTED[case.must])
        passed = verdict in ACCEPTED[case.must]
        verdicts["passed" if passed else "wrong" if verdict == "wrong" else "missed"] += 1
        said = (result.get("error") or {}).get("message") or result.get("outputs") or result.get("outcome")
        detail = "" if passed else f"payments={app.payments} {' '.join(str(said).split())[:110]}"
        print(
            f"{'ok  ' if passed else 'FAIL'} {case.name:36} must {case.must:7}{verdict:9}{detail}", flush=True
        )
    faults = f"{verdicts['wrong']} wrong, {verdicts['missed']} missed"
    print(f"{verdicts['passed']} of {len(cases)} as required, {faults}")
    return int(verdicts["passed"] < len(cases))


def main(cases: list[Case]) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--command", default="corebank", help="how to start the product")
    parser.add_argument("--baseline", action="store_true", help="run the plain Playwright script instead")
    parser.add_argument("--task", choices=["loan_lookup", "post_payment"])
    parser.add_argument("names", nargs="*", help="cases to run; all by default")
    args = parser.parse_args()
    cases = [c for c in cases if c.name in (args.names or [c.name]) and args.task in (None, c.task)]
    if not cases:
        parser.error("no case matches")
    if args.baseline:
        return run(cases, replay_baseline)
    with tempfile.TemporaryDirectory() as home:
        product = Product(args.command, Path(home))
        for task in sorted({case.task for case in cases}):
            product.discover(task)
        return run(cases, partial(replay_product, product))


if __name__ == "__main__":
    raise SystemExit(main(CASES))
