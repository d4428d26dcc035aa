"""Counting and pricing the model calls of 10,000 samples, against decoding them and against pricing each call."""

import gc
import random

from genai_prices import Usage, calc_price

from tests.benchmarks.measure import race, show
from tests.reports.helpers import assessment, report
from tidegate.cli._report.cost import Spending
from tidegate.reports import UsageEvidence, decode, encode


def calls(dice):
    return [
        UsageEvidence(
            id=f"model-{number}",
            model=dice.choice(["gpt-5-mini", "gemini-2.5-pro"]),
            input_tokens=dice.randrange(1000, 300_000),
            output_tokens=dice.randrange(900),
        )
        for number in range(5)
    ]


def price_each(samples):
    return sum(
        calc_price(Usage(input_tokens=call.input_tokens, output_tokens=call.output_tokens), call.model).total_price
        for sample in samples
        for call in sample
    )


if __name__ == "__main__":
    dice = random.Random(1)
    samples = [calls(dice) for _ in range(10_000)]
    run = report({f"s{n}": assessment(evaluator="tidegate.run", evidence=each) for n, each in enumerate(samples)})
    data = encode(run)
    gc.disable()  # as the command does
    contenders = {
        "ours": lambda: Spending([run], None),
        "decode": lambda: decode(data),
        "each": lambda: price_each(samples),
    }
    times = race(contenders, rounds=3)
    show("cost / decode, 10,000 samples of 5 calls", times["ours"] / times["decode"], "x", at_most=1)
    show("cost / genai-prices on each call", times["ours"] / times["each"], "x")
