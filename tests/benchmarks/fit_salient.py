"""Fits the weights of `salient`, and reports evidence recall on projects that each fit has not seen.

Run `python -m tests.benchmarks.fit_salient` after changing a signal or a feature; `--write` saves the weights.
The model is a conditional logit: within one log, a softmax over the lines is fitted to where the evidence lies.
"""

import argparse
import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from tests.benchmarks.log_corpus import cases_by_source, normalise, recall
from tests.benchmarks.measure import show
from tidegate.tool_output import Rule
from tidegate.tool_output._kinds.layout import lines_of
from tidegate.tool_output._kinds.log import ranking, weights
from tidegate.tool_output._kinds.log.lines import LogLines
from tidegate.tool_output._kinds.log.signs import has_ci_times, without_ci_times
from tidegate.tool_output._lines import excerpt
from tidegate.tool_output._output import Output
from tidegate.tool_output._select import Rendering, Units, select

FOLDS = 5
SAMPLED_LINES = 250
NOTICE_BYTES = 88
TARGETS = {2000: 72, 8000: 90}

# Forty projects say little about a rare signal, so each weight is drawn towards what its name suggests.
PULL = 30
PRIOR = {
    **dict.fromkeys((*ranking.TROUBLE, *ranking.DETAIL, "alarm", "report", "own"), 0.5),
    **dict.fromkeys(ranking.ROUTINE, -0.5),
    "tick": -1,
    "echoed": -2,
    "in_failed_step": 1.5,
}


class Example:
    def __init__(self, source, case):
        self.source, self.project, self.evidence = source, case.project, case.evidence
        output = Output(case.log, Rule())
        data = without_ci_times(output.cleaned) if has_ci_times(output) else output.cleaned
        self.lines = data.removesuffix(b"\n").split(b"\n")
        self.units = Units(data, *(offsets.data for offsets in lines_of(data)), range(len(self.lines)))
        self.log = LogLines(self.lines)
        target = self.locate_evidence()

        # A sample of the lines stands for all: each counts for the inverse of its chance of being drawn.
        suspects = self.log.alarms | self.log.having("location", "absence", "assertion", "refusal", "tally", "exit")
        interest = 1 + 4 * np.convolve(suspects, np.ones(5))[2:-2] + 300 / np.arange(len(target) + 9, 9, -1)
        chance = np.where(target > 0, 1, (interest * SAMPLED_LINES / interest.sum()).clip(0, 1))
        self.sample = np.flatnonzero(np.random.default_rng(len(target)).random(len(target)) < chance)
        self.target, self.offset = target[self.sample], -np.log(chance[self.sample])

    def locate_evidence(self):
        """Each line's share of the evidence. Of equal lines, the one nearest to the rarest evidence is meant."""
        text = normalise(b"\n".join(self.lines[index] for index in self.log.index).decode())
        ends = np.cumsum([len(line) + 1 for line in text.split("\n")])
        offsets = ([match.start() for match in re.finditer(re.escape(line), text)] for line in self.evidence)
        places = [np.searchsorted(ends, found, "right") for found in offsets if found]
        anchor = min(places, key=len)[-1]
        target = np.zeros(len(self.log))
        for lines in places:
            target[lines[np.abs(lines - anchor).argmin()]] += 1 / len(places)
        return target

    def recalls(self, likelihoods):
        order = ranking.rank(self.log, likelihoods)
        reading = Rendering(lambda words: f"[{words}]".encode(), lambda index, size: excerpt(self.lines[index], size))
        kept = (select(self.units, order, budget - NOTICE_BYTES, 0, reading).render() for budget in TARGETS)
        return [recall(output.decode(), self.evidence) for output in kept]


def fit(examples, matrices, prior, start):
    """Newton's method, halving any step that makes the loss worse."""
    rows = np.concatenate(matrices)
    target = np.concatenate([example.target for example in examples])
    offset = np.concatenate([example.offset for example in examples])
    sizes = np.array([len(matrix) for matrix in matrices])
    firsts = np.cumsum(sizes) - sizes

    def evaluate(vector):
        logits = rows @ vector + offset
        logits -= np.repeat(np.maximum.reduceat(logits, firsts), sizes)
        totals = np.add.reduceat(np.exp(logits), firsts)
        loss = np.log(totals).sum() - target @ logits + PULL / 2 * ((vector - prior) ** 2).sum()
        return np.exp(logits) / np.repeat(totals, sizes), loss

    vector, (shares, loss), gain = start, evaluate(start), np.inf
    while gain > 0.3:
        weighted = rows * shares[:, None]
        means = np.add.reduceat(weighted, firsts)
        hessian = weighted.T @ rows - means.T @ means + PULL * np.eye(len(vector))
        step = np.linalg.solve(hessian, (shares - target) @ rows + PULL * (vector - prior))
        while (tried := evaluate(vector - step))[1] > loss + 1e-6:
            step /= 2
        vector, gain, (shares, loss) = vector - step, loss - tried[1], tried
    return vector


def fit_stage(examples, features_of, start):
    """Weights from all the examples, and each example's scores under weights from the other folds."""
    names = [name for name, _ in features_of(examples[0])]
    matrices = {each: np.column_stack([values[each.sample] for _, values in features_of(each)]) for each in examples}
    prior = np.array([PRIOR.get(name, 0.0) for name in names])
    overall = fit(examples, list(matrices.values()), prior, np.array([start.get(name, 0.0) for name in names]))

    projects = sorted({example.project for example in examples})
    scores = {}
    for fold in range(FOLDS):
        seen = [example for example in examples if example.project not in projects[fold::FOLDS]]
        fitted = dict(zip(names, fit(seen, [matrices[each] for each in seen], prior, overall), strict=True))
        for example in set(examples) - set(seen):
            scores[example] = ranking.weigh(features_of(example), fitted, len(example.log))
    return dict(zip(names, overall, strict=True)), scores


def cross_validate(examples):
    """The two stages' weights from all the examples, and each example's recalls under weights from the other folds."""
    line, own = fit_stage(examples, lambda example: ranking.line_features(example.log), weights.LINE)
    context, scores = fit_stage(examples, lambda each: ranking.context_features(each.log, own[each]), weights.CONTEXT)
    return line, context, [example.recalls(scores[example]) for example in examples]


def write(**tables):
    text = f'"""{weights.__doc__}"""\n'
    for title, table in tables.items():
        rows = "".join(f'    "{name}": {round(weight, 2) + 0.0},\n' for name, weight in table.items())
        text += f"\n{title} = {{\n{rows}}}\n"
    Path(weights.__file__).write_text(text)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help="save the weights fitted on all projects")
    options = parser.parse_args()

    examples = [Example(source, case) for source, case in cases_by_source() if len(case.log) > 2500]
    line, context, rows = cross_validate(examples)
    if options.write:
        write(LINE=line, CONTEXT=context)

    recalls = defaultdict(list)
    for example, row in zip(examples, rows, strict=True):
        recalls[example.source].append(row)
    for source, rows in recalls.items():
        for (budget, target), mean in zip(TARGETS.items(), 100 * np.mean(rows, axis=0), strict=True):
            name = f"cross-validated recall, {source} ({len(rows)} logs), {budget:,} bytes"
            show(name, mean, "%", at_least=target if source == "Travis CI" else None)


if __name__ == "__main__":
    main()
