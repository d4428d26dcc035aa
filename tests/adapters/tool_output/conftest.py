import pytest

from tests.adapters.tool_output.helpers import Runner


@pytest.fixture(params=["sync", "async"])
def run(request):
    """Drives a real agent, once through `invoke` and once through `ainvoke`."""
    return Runner(asynchronous=request.param == "async")
