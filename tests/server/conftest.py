import pytest

from tests.server.dev_server import DevServer


@pytest.fixture(scope="session")
def recipe(tmp_path_factory):
    """The recipe as it is, with the probes beside its graph."""
    with DevServer(tmp_path_factory.mktemp("recipe")) as server:
        yield server


@pytest.fixture(scope="session")
def custom(tmp_path_factory):
    auth = {"path": "./custom.py:auth", "disable_studio_auth": True}
    with DevServer(tmp_path_factory.mktemp("custom"), auth=auth, http={"app": "./custom.py:app"}) as server:
        yield server
