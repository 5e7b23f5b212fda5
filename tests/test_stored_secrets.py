"""Secrets that were given in the console, beside those of the environment."""

import pytest

from corebank_agent.capability.deployment import load_deployment
from corebank_agent.capability.stored_secrets import StoredSecret
from corebank_agent.errors import CorebankError
from corebank_agent.settings import load_settings

URL = "https://core.example"


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("COREBANK_SECRET_PASSWORD", "from-the-variable")
    (tmp_path / "deployments").mkdir()
    return load_settings(home=tmp_path)


def named(home, more=""):
    (home.home / "deployments/north.yaml").write_text(f"base_url: {URL}\n{more}")
    return load_deployment(home, "north", None)


def store(home, deployment, value):
    deployment.secret_store(home).put("password", StoredSecret(value, "ada", 0))


def test_a_stored_secret_comes_before_the_variable_from_the_next_run_on(home):
    running = load_deployment(home, None, URL)
    store(home, running, "stored-value")
    assert running.secret("password") == "from-the-variable"
    later = load_deployment(home, None, URL)
    assert later.secret("password") == "stored-value"
    assert "stored-value" not in repr(later)
    (file,) = home.state_dir.glob("secrets/*/*")
    assert "stored-value" not in file.read_text()
    later.secret_store(home).remove("password")
    assert load_deployment(home, None, URL).secret("password") == "from-the-variable"


def test_a_stored_secret_is_for_one_name_at_one_address(home):
    store(home, named(home), "stored-value")
    assert named(home, "concurrency: 1").secret("password") == "stored-value"
    for other in (load_deployment(home, None, URL), named(home, "identity_provider: https://login.example")):
        assert other.secret("password") == "from-the-variable"


def test_without_shared_secrets_the_general_variable_is_not_read(home):
    with pytest.raises(CorebankError, match="Give it in the console"):
        named(home, "shared_secrets: false").secret("password")


def test_a_damaged_secret_is_named_and_not_replaced_by_the_variable(home):
    store(home, named(home), "stored-value")
    (file,) = home.state_dir.glob("secrets/*/*")
    file.write_text(file.read_text()[:-8])
    with pytest.raises(CorebankError, match="password cannot be read"):
        named(home)
