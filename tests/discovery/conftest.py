from tests.screen.conftest import see, tab  # noqa: F401
