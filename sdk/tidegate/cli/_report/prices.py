"""What model calls cost, by the list prices that genai-prices was installed with. Importing this needs the extra."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

from genai_prices import Usage, __version__
from genai_prices.data import providers
from genai_prices.data_snapshot import DataSnapshot, find_provider_by_id
from genai_prices.types import ModelPrice, Tier, TieredPrices

from tidegate.reports import UsageEvidence

if tuple(map(int, re.findall(r"\d+", __version__)[:2])) < (0, 4):
    raise ImportError("genai-prices is older than the extra's. Another package may have installed it.")

SOURCE = f"genai-prices {__version__}"

# A snapshot of our own, since the library's global one may have been updated from the network.
_BUNDLED = DataSnapshot(providers=providers, from_auto_update=False)
_PROVIDER_IDS = {
    "anthropic_bedrock": "aws",
    "azure_ai": "azure",
    "azure_openai": "azure",
    "google_anthropic_vertex": "google",
    "ft": "openai",
}
"""The prefixes that genai-prices would take for another provider's, or for none."""
_GOOGLE_RESOURCE = re.compile(r"^(?:(?:projects/.+/)?publishers/[^/]+/)?models/")
_BEDROCK_ID = re.compile(r"(?:arn:aws[\w-]*:bedrock:.*/)?((?:[a-z-]+\.)?[a-z]+\.[a-z][\w.-]*(?::\w+)*)")
_RUNS_ANYWHERE = re.compile(r"gpt-oss|distill|\.gguf$")
"""Open weights whose names match a maker's own API, though they are mostly run elsewhere."""
_FINEST = 10**9


class Price(NamedTuple):
    """What the calls to one model cost."""

    dollars: Decimal
    unpriced_calls: int
    listed_as: str
    """The provider and model whose prices were used."""


def price(name: str, calls: Iterable[tuple[datetime, Sequence[UsageEvidence]]]) -> Price | None:
    """The cost of a model's calls, which are given by when they were made. `None` if the model has no known price."""
    try:
        provider_id, reference = _provider_and_model(name.lower())
        provider, model = _BUNDLED.find_provider_model(reference, None, provider_id, None)
    except LookupError:
        return None
    dollars, unpriced = Decimal(0), 0
    for when, made in calls:
        rates = model.get_prices(when)
        if rates.input_mtok is None:  # The library would say that such a model is free.
            return None
        starts = sorted({tier.start for rate in vars(rates).values() for tier in _tiers(rate)})
        by_tier = defaultdict(list)
        for call in made:
            if call.cache_read_tokens + call.cache_creation_tokens > call.input_tokens:
                unpriced += 1  # The counts contradict each other.
            else:
                by_tier[bisect_left(starts, call.input_tokens)].append(call)
        dollars += sum(_within_one_tier(rates, each) for each in by_tier.values())
    return Price(dollars, unpriced, f"{provider.id}/{model.id}")


def _tiers(rate: object) -> Sequence[Tier]:
    return rate.tiers if isinstance(rate, TieredPrices) else ()


def _provider_and_model(name: str) -> tuple[str | None, str]:
    """The provider that a configured name implies, if any, and the model's name there. Raises `LookupError`."""
    if bedrock := _BEDROCK_ID.fullmatch(name):
        return "aws", bedrock[1]
    prefix, colon, rest = name.partition(":")
    if colon:
        # What has no provider before its colon is a local model with a tag, such as deepseek-r1:8b.
        return _provider_id(prefix), name if prefix == "ft" else _GOOGLE_RESOURCE.sub("", rest)
    if _RUNS_ANYWHERE.search(name):
        raise LookupError
    if _GOOGLE_RESOURCE.match(name):
        return "google", _GOOGLE_RESOURCE.sub("", name)
    prefix, slash, rest = name.partition("/")
    if slash and prefix not in {"accounts", "@cf"}:  # Those start the names of Fireworks' and Cloudflare's models.
        return _provider_id(prefix), rest
    return None, name


def _provider_id(prefix: str) -> str:
    if provider := find_provider_by_id(providers, _PROVIDER_IDS.get(prefix, prefix)):
        return provider.id
    raise LookupError


def _within_one_tier(rates: ModelPrice, calls: Sequence[UsageEvidence]) -> Decimal:
    """Within a tier the price is linear, so the mean call stands for all. Pricing each would take 0.1 ms a call."""

    def mean(counts: Iterable[int]) -> Decimal:
        return Decimal(sum(counts) * _FINEST // len(calls)) / _FINEST  # Rounded down, no parts exceed their whole.

    usage = Usage(
        input_tokens=mean(call.input_tokens for call in calls),
        cache_read_tokens=mean(call.cache_read_tokens for call in calls),
        cache_write_tokens=mean(call.cache_creation_tokens for call in calls),
        output_tokens=mean(call.output_tokens for call in calls),
        output_reasoning_tokens=mean(min(call.reasoning_tokens, call.output_tokens) for call in calls),
    )
    return rates.calc_price(usage)["total_price"] * len(calls)
