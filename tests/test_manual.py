"""The manual's commands are run as they stand."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from corebank_agent.cli import build_app
from mockapp.testing import serve

ROOT = Path(__file__).parents[1]


def shell_blocks(page):
    return re.findall(r"^```sh\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


def run(script, folder):
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(("OPENAI_", "COREBANK_HOME"))
    }
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{environment['PATH']}"
    done = subprocess.run(
        ["bash", "-e"], input=f"{{\n{script}\n}}", cwd=folder, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.campaign
def test_the_readme(tmp_path):
    in_a_clone, installed = shell_blocks("README.md")
    # One target runs this test, and the other the demo below, so here they are only expanded.
    recipes = run(in_a_clone.replace("make ", "make --dry-run "), ROOT)
    assert "corebank demo" in recipes
    assert "pytest" in recipes

    said = run(installed, tmp_path)
    for expected in (
        r"savings_balance +18730\.00",
        r"status +Closed",
        "member_not_found",
        "input_validation_failed",
        "draft",
    ):
        assert re.search(expected, said), expected
    assert (tmp_path / "capabilities/memberdesk.savings_balance@1.0.0.yaml").exists()


@pytest.mark.campaign
def test_the_first_capability(tmp_path):
    with serve() as desk:
        said = run(
            "\n".join(shell_blocks("docs/first-capability.md")).replace("http://127.0.0.1:8811", desk.url),
            tmp_path,
        )
    assert '"code": "member_not_found"' in said
    assert "['desk_member_name']" in said
    name = re.search(r"\{'name': '(.+?)', 'member_since': '\d{4}-\d\d-\d\d'\}", said)[1]
    assert name in (tmp_path / "names.csv").read_text().splitlines()[2]


def test_every_command_is_in_the_reference_and_every_link_leads_somewhere():
    listed = set(re.findall(r"^\| `([a-z-]+)", (ROOT / "docs/commands.md").read_text(), re.MULTILINE))
    commands = typer.main.get_command(build_app()).commands
    assert listed == {name for name, command in commands.items() if not command.hidden}
    for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        for link in re.findall(r"\]\(([^):#]+)(?:#[^)]*)?\)", page.read_text()):
            assert (page.parent / link).exists(), f"{page.name} links to {link}"
