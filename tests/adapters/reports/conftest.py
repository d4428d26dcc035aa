import pytest

from tests.adapters.reports.helpers import WAYS, ListSink


@pytest.fixture
def sink():
    return ListSink()


@pytest.fixture(params=WAYS)
def run(request):
    """Each way of running an agent, as a plain function of the agent, its input and its configuration."""
    return WAYS[request.param]
