import pytest

from tests.replay.bench import opened_bench


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    yield from opened_bench(tmp_path_factory.mktemp("home"))
