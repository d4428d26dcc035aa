"""A program pays only for the adapter that it names."""

import importlib
import subprocess
import sys

import pytest

import langchain_tidegate
import tidegate
from tidegate.projection import Policy
from tidegate.tool_output import Rule

CONTRACTS = {
    "knowledge": {"tidegate.knowledge"},
    "reports": {"tidegate.reports", "tidegate.evals"},
    "steering": {"tidegate.steering"},
    "tool_output": {"tidegate.tool_output"},
}


def packages_of(adapter):
    return {f"langchain_tidegate.{adapter}", *CONTRACTS[adapter]}


@pytest.mark.parametrize("adapter", CONTRACTS)
def test_an_adapter_loads_neither_psycopg_nor_another_adapter(adapter):
    package = f"langchain_tidegate.{adapter}"
    at_the_root = [name for name in importlib.import_module(package).__all__ if name in langchain_tidegate.__all__]
    script = f"""
import sys
from langchain_tidegate import {", ".join(at_the_root)}
from {package} import *
print(*sys.modules)
"""
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    others = {name for other in CONTRACTS if other != adapter for name in packages_of(other)}
    assert package in loaded
    assert {"psycopg", "psycopg_pool", *others} & set(loaded) == set()


def test_the_root_has_what_a_first_agent_needs_of_the_sdk():
    root = langchain_tidegate
    assert (root.Policy, root.Principal, root.Rule) == (Policy, tidegate.Principal, Rule)
    with pytest.raises(AttributeError, match="Rules"):
        _ = root.Rules
