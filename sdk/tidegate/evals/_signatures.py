"""Works out how to call a user's function: with the observation, or as openevals and agentevals expect."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from tidegate import ConfigurationError
from tidegate.evals._observation import Observation

Check = Callable[[Observation], Any]


def as_check(function: Callable[..., Any], outputs: Check | None) -> tuple[Check, str]:
    """A function of the observation that calls `function`, and a name for it."""
    inner = function
    while isinstance(inner, partial):
        inner = inner.func
    module = getattr(inner, "__module__", None) or ""
    name = getattr(inner, "__name__", type(inner).__name__).strip("<>")
    if module == "tidegate.evals" or module.startswith("tidegate.evals."):
        raise ConfigurationError(f"{name} makes an evaluator, so call it: {name}(...).")
    signature = inspect.signature(function)
    if "outputs" not in signature.parameters:
        if outputs is not None:
            raise ConfigurationError(f"outputs= is for a function with an outputs parameter, and {name} has none.")
        _require_callable_with(signature, name, None)
        return function, name
    if name.endswith("wrapped_evaluator"):  # What the libraries' factories return.
        name = module
    return _keyword_check(function, signature, name, outputs or _default_outputs(module)), name


def _default_outputs(module: str) -> Check:
    if module.startswith(("agentevals.trajectory", "openevals.trajectory")):
        return lambda observation: [dict(message) for message in observation.messages]
    return _final_output


def _final_output(observation: Observation) -> Any:
    structured = observation.structured
    if structured is None:
        return observation.answer
    return structured.model_dump(mode="json") if hasattr(structured, "model_dump") else structured


def _keyword_check(function: Callable[..., Any], signature: inspect.Signature, name: str, outputs: Check) -> Check:
    parameters = signature.parameters
    wanted = {"inputs", "outputs", "reference_outputs"} & parameters.keys()
    _require_callable_with(signature, name, **dict.fromkeys(wanted))
    needs_reference = _is_required(parameters, "reference_outputs")

    def check(observation: Observation) -> Any:
        scenario = observation.scenario
        if observation.paused or (needs_reference and scenario.expected is None):
            return None
        arguments = {"outputs": outputs(observation)}
        if "inputs" in wanted:
            arguments["inputs"] = scenario.input
        if "reference_outputs" in wanted and scenario.expected is not None:
            arguments["reference_outputs"] = scenario.expected
        return function(**arguments)

    return check


def _is_required(parameters: Mapping[str, inspect.Parameter], name: str) -> bool:
    return name in parameters and parameters[name].default is inspect.Parameter.empty


def _require_callable_with(signature: inspect.Signature, name: str, /, *args: Any, **kwargs: Any) -> None:
    try:
        signature.bind(*args, **kwargs)
    except TypeError:
        raise ConfigurationError(
            f"The evaluator {name} must take one Observation, or outputs with inputs and reference_outputs if it "
            "wants them. Give its other parameters defaults, or bind them with functools.partial."
        ) from None
