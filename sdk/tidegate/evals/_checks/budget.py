"""Evaluators of what a run cost."""

from tidegate import ConfigurationError
from tidegate.evals._arguments import checked_limit
from tidegate.evals._evaluator import Evaluator, Verdict, inconclusive, judged
from tidegate.evals._observation import Observation, TokenUsage
from tidegate.reports import Measurement, Status, Unit


def max_duration(seconds: float, *, name: str = "max_duration") -> Evaluator:
    """Passes when the run took at most `seconds`. The limit is the revision, so a changed one is not compared."""
    checked_limit(seconds, "The duration in seconds")

    def check(observation: Observation) -> Verdict:
        measurement = Measurement(name="duration", value=round(observation.duration, 6), unit=Unit.SECOND)
        return judged("duration_exceeded" if observation.duration > seconds else None, measurement)

    return Evaluator(name=name, revision=f"{seconds:.15g}s", check=check)


def token_budget(
    total_tokens: int | None = None,
    *,
    input_tokens: int | None = None,
    output_tokens: int | None = None,
    name: str = "token_budget",
) -> Evaluator:
    """Passes when the run's model calls together kept within each limit that is given. Input includes cache reads.

    If a call reported no usage, the verdict is `unverified`, unless the others already exceed a limit.
    """
    given = {"total_tokens": total_tokens, "input_tokens": input_tokens, "output_tokens": output_tokens}
    limits = {kind: checked_limit(limit, kind) for kind, limit in given.items() if limit is not None}
    if not limits:
        raise ConfigurationError("token_budget needs total_tokens, input_tokens or output_tokens.")

    def check(observation: Observation) -> Verdict:
        usage = observation.usage or TokenUsage(input_tokens=0, output_tokens=0)
        used = {**dict(usage), "total_tokens": usage.input_tokens + usage.output_tokens}
        exceeded = any(used[kind] > limit for kind, limit in limits.items())
        if not exceeded and not observation.usage_is_complete:
            return inconclusive(Status.UNVERIFIED, "usage_unknown")
        measurements = [Measurement(name=kind, value=used[kind], unit=Unit.TOKEN) for kind in limits]
        return judged("token_budget_exceeded" if exceeded else None, *measurements)

    revision = ",".join(f"{kind.removesuffix('_tokens')}={limit:.15g}" for kind, limit in limits.items())
    return Evaluator(name=name, revision=revision, check=check)
