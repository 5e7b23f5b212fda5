"""The scheduler, its limits, its saved progress and its results file, with a stand-in replayer."""

import asyncio
import csv
import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from corebank_agent.batch import limits as limits_module
from corebank_agent.batch.limits import HaltReason, RowLimits
from corebank_agent.batch.progress import SavedProgress
from corebank_agent.batch.results import as_text, check_destination, open_results
from corebank_agent.batch.rows import Row
from corebank_agent.batch.scheduler import RowScheduler
from corebank_agent.errors import CorebankError
from corebank_agent.replay.result import Error, Result
from corebank_agent.settings import load_settings
from corebank_agent.vault import Vault

FAILED = ("secret_missing", "policy_denied")


def answer(**outputs):
    return Result(status="success", capability="c@1.0.0", run_id="rep-1", outputs=outputs)


def stop(code):
    status = "failed" if code in FAILED else "needs_human"
    return Result(status=status, capability="c@1.0.0", run_id="rep-1", error=Error(code=code, message="No."))


def in_own_thread(coroutine):
    """The browser fixtures of other tests may leave a loop running in this one."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, coroutine).result()


class Bench:
    """A row is a word: a number is answered, `bad` is invalid, and anything else is an error code."""

    def __init__(self, home):
        self.folder, self.vault = home / "lists", Vault(load_settings(home=home))

    def go(self, words, workers=1, limits=None, interrupt_at=None, recall=lambda row: None):
        self.ran, self.written, self.at_once, running = [], [], [], set()
        limits = limits or RowLimits()

        async def run(row):
            word = row.inputs["word"]
            self.ran.append(word)
            running.add(row.number)
            self.at_once.append(len(running))
            if word == interrupt_at:
                limits.halt_for(HaltReason("it was interrupted", "failed"))
            for _ in range(50 - row.number):  # later rows end sooner
                await asyncio.sleep(0)
            running.remove(row.number)
            return answer(echo=f"marker-{word}") if word.isdigit() else stop(word)

        def write(row, result):
            self.written.append(result.error.code if result.error else result.outputs["echo"][7:])

        async def main():
            progress = SavedProgress(self.folder, self.vault, "the list")
            try:
                runner = RowScheduler(rows, "c@1.0.0", run, progress, write, limits, lambda *_: None, recall)
                return await runner.run_all(workers)
            finally:
                progress.close(finished=False)

        rows = [
            Row(number, (word,), {"word": word}, fault=CorebankError("bad", "") if word == "bad" else None)
            for number, word in enumerate(words.split())
        ]
        return in_own_thread(main())


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)


def test_results_keep_the_order_of_the_rows_and_a_bad_row_stops_no_other(bench):
    summary = bench.go("1 2 bad 3 unknown_screen 4 5 5", workers=3)
    assert bench.written == ["1", "2", "bad", "3", "unknown_screen", "4", "5", "5"]
    assert bench.ran.count("5") == 2
    assert summary.statuses == {"success": 6, "failed": 1, "needs_human": 1}
    assert max(bench.at_once) == 3


@pytest.mark.parametrize(("words", "code"), [("1 2", 0), ("1 timeout", 2), ("bad timeout", 1), ("", 0)])
def test_the_exit_code_is_that_of_the_worst_row(bench, words, code):
    assert bench.go(words).exit_code == code


def test_an_interrupted_list_carries_on_though_corrected_and_reordered(bench):
    summary = bench.go("1 bad timeout 2 3 1", interrupt_at="2")
    assert bench.written == ["1", "bad", "timeout", "2", "not_run", "not_run"]
    assert summary.not_run == 2
    assert not any(b"marker" in path.read_bytes() for path in bench.folder.iterdir())

    summary = bench.go("3 2 1 9 timeout 1")
    assert bench.ran == ["3", "9", "timeout", "1"]
    assert bench.written == ["3", "2", "1", "9", "timeout", "1"]
    assert summary.earlier == 2


def test_progress_of_over_a_day_ago_is_dropped(bench):
    bench.go("1 2", interrupt_at="1")
    for path in bench.folder.iterdir():
        os.utime(path, (0, 0))
    bench.go("1 2")
    assert bench.ran == ["1", "2"]


def test_one_list_runs_in_one_process_at_a_time(bench):
    first = SavedProgress(bench.folder, bench.vault, "the list")
    with pytest.raises(CorebankError, match="already running"):
        SavedProgress(bench.folder, bench.vault, "the list")
    first.close(finished=True)
    assert list(bench.folder.iterdir()) == []


@pytest.mark.parametrize(
    ("words", "runs", "reason", "code"),
    [
        ("sign_on_refused 1 2 3", 1, "no row can sign on", 2),
        ("secret_missing 1 2 3", 1, "no row can sign on", 1),
        ("1 timeout recovery_exhausted timeout 2", 4, "seems to be down", 2),
        ("1 " + "unknown_screen " * 12, 11, "10 consecutive rows ended with unknown_screen", 2),
    ],
)
def test_a_list_halts(bench, words, runs, reason, code):
    summary = bench.go(words)
    assert len(bench.ran) == runs
    assert bench.written[runs:] == ["not_run"] * (len(words.split()) - runs)
    assert reason in summary.halt.reason
    assert summary.exit_code == code


def test_stops_with_answers_between_them_do_not_halt_it(bench):
    assert bench.go("timeout timeout 1 " * 6).halt is None
    assert bench.go("policy_denied " * 20, limits=RowLimits(halt_after=0)).halt is None


def test_a_row_written_earlier_keeps_its_result_after_a_halt(bench):
    bench.go("sign_on_refused 7 8", recall=lambda row: answer(echo="marker-7") if row.number == 1 else None)
    assert bench.written == ["sign_on_refused", "7", "not_run"]


def test_the_rate_spaces_the_starts_of_all_workers(monkeypatch):
    waits = []

    async def wait_for(waiting, seconds):
        waiting.close()
        waits.append(seconds)
        raise TimeoutError

    async def main():
        limits = RowLimits(rows_a_minute=30)
        return await asyncio.gather(*(limits.wait_to_start() for _ in range(4)))

    monkeypatch.setattr(limits_module, "monotonic", lambda: 100.0)
    monkeypatch.setattr(limits_module, "wait_for", wait_for)
    assert in_own_thread(main()) == [True] * 4
    assert waits == [2, 4, 6]


@pytest.mark.parametrize(
    ("text", "cell"),
    [
        ("=1+1", "'=1+1"),
        (" @SUM(A1)", "' @SUM(A1)"),
        ("-2+3", "'-2+3"),
        ("+cmd|x", "'+cmd|x"),
        ("\tx", "'\tx"),
        ("a;=1+1", "a;'=1+1"),
        ("-12.50", "-12.50"),
        ("Ada-Finch", "Ada-Finch"),
    ],
)
def test_no_text_becomes_a_formula(text, cell):
    assert as_text(text) == cell


def test_a_csv_keeps_the_input_columns_and_names_each_result_once(tmp_path):
    out = tmp_path / "out.csv"
    with open_results(out, ["Number", "Effect", "=x"], ["status", "name", "lines"]) as write:
        write(Row(2, ("007", "=A1"), {}), answer(status="Open", name="=Zoë()", lines=[{"a": 1}]))
        write(Row(3, ("8", "", "", "spilt"), {}), stop("timeout"))
    assert out.read_bytes().startswith(b"\xef\xbb\xbf")
    assert list(csv.reader(out.read_text("utf-8-sig").splitlines())) == [
        ["Number", "Effect", "'=x", "status", "output_status", "name", "lines",
         "outcome", "error_code", "error_message", "result_effect", "run_id"],
        ["007", "'=A1", "", "success", "Open", "'=Zoë()", '[{"a": 1}]', "", "", "", "none", "rep-1"],
        ["8", "", "", "needs_human", "", "", "", "", "timeout", "No.", "none", "rep-1"],
    ]  # fmt: skip


def test_a_json_line_is_the_result_and_its_row_number(tmp_path):
    with open_results(tmp_path / "out.jsonl", ["Number"], ["name"]) as write:
        write(Row(4, ("7",), {}), answer(name="=Zoë"))
        line = json.loads((tmp_path / "out.jsonl").read_text())
    assert line == answer(name="=Zoë").model_dump() | {"row": 4}


def test_the_results_never_overwrite_the_list(tmp_path):
    (tmp_path / "list.csv").write_text("a\n1\n")
    (tmp_path / "link.csv").symlink_to("list.csv")
    with pytest.raises(CorebankError, match="would overwrite the list"):
        check_destination(tmp_path / "link.csv", tmp_path / "list.csv")
