from types import SimpleNamespace

import pytest
from langgraph.runtime import Runtime, ServerInfo

from langchain_tidegate._runtime import checked_source, find_principal, require_principal
from tidegate import ConfigurationError, Principal, PrincipalError

OAK = Principal(account_id="oak")
ELM = Principal(account_id="elm")
CONTEXTS = [OAK, {"principal": OAK}, SimpleNamespace(principal=OAK)]
SERVER = ServerInfo(assistant_id="a", graph_id="g", user=SimpleNamespace(identity="elm"))


@pytest.mark.parametrize("context", CONTEXTS)
def test_the_context_or_its_principal_names_the_caller_unless_overridden(context):
    assert find_principal(None, Runtime(context=context)) == OAK
    assert find_principal(ELM, Runtime(context=context)) == ELM


@pytest.mark.parametrize("context", CONTEXTS)
def test_on_the_server_only_a_function_can_name_the_caller(context):
    runtime = Runtime(context=context, server_info=SERVER)
    with pytest.raises(PrincipalError, match="client can send the context"):
        find_principal(None, runtime)
    assert find_principal(lambda runtime: Principal(account_id=runtime.server_info.user.identity), runtime) == ELM


@pytest.mark.parametrize(
    ("source", "runtime", "fix"),
    [
        (None, Runtime(), r"Pass context=Principal\(.* a principal=\.$"),
        (None, Runtime(context={"account_id": "oak"}), r"Pass context=Principal\(.* The context is a dict"),
        (None, None, "Outside a graph .* give knowledge_tool a principal="),
        (None, Runtime(server_info=SERVER), r"On LangGraph's server, .* runtime\.server_info\.user"),
        (lambda runtime: None, Runtime(context=OAK), "Its principal= function returned None"),
    ],
)
def test_a_missing_principal_names_a_fix_that_works_there(source, runtime, fix):
    with pytest.raises(PrincipalError, match=rf"has no principal\. {fix}"):
        require_principal(source, runtime, "knowledge_tool")


def test_look_alikes_are_refused():
    with pytest.raises(PrincipalError, match="is a dict"):
        find_principal(None, Runtime(context={"principal": {"account_id": "oak"}}))


async def look_up(runtime):
    return OAK


@pytest.mark.parametrize(("source", "fault"), [("oak", "a str"), (Principal, "the class"), (look_up, "an async one")])
def test_a_source_that_could_never_work_is_refused_at_once(source, fault):
    with pytest.raises(ConfigurationError, match=f"not {fault}"):
        checked_source(source)
