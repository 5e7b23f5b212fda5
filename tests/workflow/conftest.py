import shutil

import pytest

from benchmarks.cluster import ROOT, SECRETS


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A home with MemberDesk's capabilities and workflows, none of them approved."""
    for folder in ("capabilities", "workflows"):
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("approvals", "tasks"))
    for name, value in (SECRETS | {"COREBANK_HOME": str(tmp_path)}).items():
        monkeypatch.setenv(name, value)
    return tmp_path
