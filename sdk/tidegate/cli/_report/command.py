"""`tidegate report show | diff | check`: their arguments, and where their output goes."""

import argparse
import gc
import io
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from tidegate._errors import ConfigurationError

if TYPE_CHECKING:
    from tidegate.cli._page import Page
    from tidegate.cli._report.transcripts import Transcripts
    from tidegate.reports import Report

# Everything else is imported when a command runs, so that `tidegate trim` does not wait for it.

GATE_FAILED = 1
_SOURCE = "a report file, or a directory of batches"

_REPORT = """\
Show, compare or check eval reports.

A run is a report file, a pipe or a directory of batches. Every `*.json` file in a directory counts,
even where batches from several processes repeat a scenario's trial, so keep one run to a directory.
Batches of several suites or targets get a warning. Subdirectories and stray hidden files are passed
over, and one bad file stops the command."""

_FORMATS = """\
Formats:

- `terminal`: tables, in colour on a terminal unless `NO_COLOR` is set. A table that is wider than
  the window (120 columns in a log) becomes an outline.
- `markdown`: for a pull request comment or a job summary.
- `junit`: a suite for each evaluator, a test for each scenario, and a `gate` test. In `diff`, only
  what holds the gate back fails, and other cases that do not pass are marked as skipped. Intervals,
  tokens and cost are in `system-out`.
- `html`: one page with charts, light or dark. It loads nothing and runs no script.

Without `--all`, the terminal and Markdown show 20 rows of a table, or 5 of the lesser tables of
`diff`. Identifiers and transcripts stay text in every format: invisible characters are spelled out,
such as `\\x1b`, and what a CI runner would obey, such as `::error::` or `##[error]`, is escaped."""

_EXIT_CODES = "Exit codes, in every format: 0 when all is well, 1 when a gate is not cleared, 2 for bad input."

_SHOW = """\
Summarise a run: what is not passing, pass rates, latency, tokens, cost, and what the adapters saved
or withheld. It has no gate."""

_FIGURES = """\
Pass rates come with Wilson's 95% interval, and percentiles are by nearest rank. Latency and tokens
come from the built-in evaluator, `tidegate.run`. Without it, latency is the commonest measurement
in seconds, or else the sum of a sample's timing evidence, and tokens are the input and output of
its usage evidence, or else the commonest measurement in tokens. Each chart names its source.

With `--transcripts`, the output holds content and says so, and a file written with `-o` gets mode
0600. Whatever is left out is announced, as is a failure with no transcript. These are the limits:

| At most                                    | Terminal |  HTML | With `--all` |
|--------------------------------------------|---------:|------:|-------------:|
| Transcripts                                |       20 |   200 |          All |
| Trials of a scenario that failed alike     |        1 |     3 |          All |
| Steps of a conversation, from both ends    |       10 |    40 |          400 |
| Characters of a step                       |      600 | 4,000 |       20,000 |

Costs need `pip install 'tidegate[prices]'`. They are the list prices in US dollars that come with
genai-prices: nothing is fetched, so upgrade that package for newer ones. Each call is priced at its
own tier, at the time its batch began.

- A report does not name the provider, so the model's name decides: `gpt-4o` and `openai:gpt-4o` get
  OpenAI's price, `models/gemini-2.5-flash` Google's, and a Bedrock id that of AWS. A note says
  whose prices were used.
- A local model, a deployment's own name or a model that is too new costs `unknown`, and the total
  is then "or more".
- The total is a lower bound if a call reported no usage, or if a sample crashed and `--transcripts`
  does not supply its tokens. Calls after a sample's 250th have tokens, but no model or price.
- Replies from LangChain's LLM cache are counted apart, with no tokens or cost.
- Batch and priority rates, hour-long cache writes, providers' own tools and your evaluators' model
  calls are not counted."""

_DIFF = """\
List what got worse between two runs, and fail on a regression.

A case is one scenario under one evaluator. The gate is cleared if no case regressed and something
passed in the candidate. If no case can be compared, every case must pass. The rules are those of
`tidegate.reports.compare`, and the p-values shown are adjusted, so compare them with `--alpha`.

Figures, costs and transcripts are as in `tidegate report show`. The transcripts are those of the
candidate's failures, and the cost is compared for each sample."""

_CHECK = """\
Fail unless enough of a run's samples pass.

Each sample counts once, under the worst of its assessments. The pass rate is the samples that
passed over all that were not skipped, and a run with no pass never clears the gate. The rules are
those of `tidegate.reports.check`."""


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the subcommands."""
    parser.description, parser.epilog = _REPORT, f"{_FORMATS}\n\n{_EXIT_CODES}"
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def add(name: str, purpose: str, description: str, epilog: str = _EXIT_CODES) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=purpose, description=description, epilog=epilog)
        command.set_defaults(run=_run, command=name, transcripts=None)
        output = command.add_argument_group("output")
        output.add_argument(
            "--format",
            choices=["terminal", "markdown", "junit", "html"],
            default="terminal",
            help="what to write, as `tidegate report --help` describes (default: terminal)",
        )
        output.add_argument(
            "-o",
            "--output",
            type=Path,
            metavar="FILE",
            help="write here, and print only the verdict; a write that fails leaves the old file, or none",
        )
        output.add_argument("--all", action="store_true", help="list every row, and every failure's transcript")
        return command

    show = add("show", "summarise a run", _SHOW, _FIGURES)
    show.add_argument("report", type=Path, help=_SOURCE)

    diff = add("diff", "list what got worse between two runs, and fail on a regression", _DIFF)
    diff.add_argument("baseline", type=Path, help=_SOURCE)
    diff.add_argument("candidate", type=Path, help=_SOURCE)
    diff.add_argument(
        "--tolerance",
        type=_rate,
        default=0.0,
        metavar="RATE",
        help="the share of a case's trials that may get worse, as 0.1 or 10%% (default: 0)",
    )
    diff.add_argument(
        "--alpha",
        type=_alpha,
        metavar="RATE",
        help="fail only on a fall that chance does not explain, with at most this rate of false alarms, as 0.05 or "
        "5%%; at most 0.5, and not with --tolerance",
    )
    diff.add_argument(
        "--exact",
        action="append",
        default=[],
        metavar="EVALUATOR",
        help="fail on any fall of this evaluator, such as forbidden_tool, despite --alpha or --tolerance; repeat it "
        "for several",
    )
    diff.add_argument(
        "--strict",
        action="store_true",
        help="also fail on a case that was removed, edited or judged by another revision, and with --alpha on too few "
        "trials to tell",
    )

    for command in (show, diff):
        command.add_argument(
            "--transcripts",
            type=Path,
            action="append",
            metavar="DIR",
            help="put each failure's transcript beside it, in the terminal or HTML; repeat it for several directories",
        )

    check = add("check", "fail unless enough of a run's samples pass", _CHECK)
    check.add_argument("report", type=Path, help=_SOURCE)
    check.add_argument("--min-pass-rate", type=_rate, default=1.0, metavar="RATE", help="0.95 or 95%% (default: 100%%)")
    check.add_argument("--min-samples", type=int, default=1, metavar="N", help="fail with fewer samples (default: 1)")


def _share(text: str) -> float:
    try:
        return float(f"{text[:-1].strip()}e-2" if text.endswith("%") else text)
    except ValueError:
        return -1.0


def _alpha(text: str) -> float:
    if not 0 < (alpha := _share(text)) <= 0.5:
        raise argparse.ArgumentTypeError("give the rate of false alarms, above 0 and at most 0.5, such as 0.05 or 5%")
    return alpha


def _rate(text: str) -> float:
    if not 0 <= (rate := _share(text)) <= 1:
        raise argparse.ArgumentTypeError("give a number from 0 to 1 or a percentage, such as 0.95 or 95%")
    return rate


def _run(options: argparse.Namespace) -> int:
    if options.transcripts and options.format not in {"terminal", "html"}:
        raise ConfigurationError(
            f"--transcripts shows content, which --format {options.format} would carry into pull requests and CI "
            "systems; use --format terminal or html, or leave --transcripts out"
        )
    # Large runs are millions of objects with no cycles, and the garbage collector would take half of the time.
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        page = _build_page(options)
    finally:
        if was_enabled:
            gc.enable()
    on_screen = options.format == "terminal" and options.output is None
    text = _render(page, options.format, every_row=options.all, on_screen=on_screen)
    if options.output is not None:
        _save(text, options, private=page.holds_content)
        text = f"{page.headline}\n"
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A document is UTF-8 whatever the locale, while a screen gets escapes for what it cannot show.
        sys.stdout.reconfigure(encoding=sys.stdout.encoding if on_screen else "utf-8", errors="backslashreplace")
    sys.stdout.write(text)
    return GATE_FAILED if page.cleared is False else 0


def _build_page(options: argparse.Namespace) -> "Page":
    from tidegate.cli._report.diff import diff_page
    from tidegate.cli._report.show import run_page
    from tidegate.reports import check, load

    if options.command == "diff":
        baseline, candidate = load(options.baseline), load(options.candidate)
        transcripts = _transcripts(baseline, options), _transcripts(candidate, options)
        return diff_page(
            baseline,
            candidate,
            options.tolerance,
            options.strict,
            alpha=options.alpha,
            exact=options.exact,
            transcripts=transcripts,
        )
    batches = load(options.report)
    if options.command == "show":
        return run_page(batches, transcripts=_transcripts(batches, options))
    return run_page(batches, check(batches, min_pass_rate=options.min_pass_rate, min_samples=options.min_samples))


def _transcripts(batches: Sequence["Report"], options: argparse.Namespace) -> "Transcripts | None":
    from tidegate.cli._report.transcripts import EVERY_FAILURE, ON_A_PAGE, ON_A_SCREEN, Transcripts

    bounds = EVERY_FAILURE if options.all else ON_A_PAGE if options.format == "html" else ON_A_SCREEN
    return Transcripts(options.transcripts, batches, bounds) if options.transcripts else None


def _render(page: "Page", form: str, *, every_row: bool, on_screen: bool) -> str:
    from tidegate.cli._formats import to_html, to_junit, to_markdown, to_terminal

    if form == "terminal":
        return to_terminal(page, every_row=every_row, on_screen=on_screen)
    if form == "markdown":
        return to_markdown(page, every_row=every_row)
    return to_junit(page) if form == "junit" else to_html(page)


def _save(text: str, options: argparse.Namespace, *, private: bool) -> None:
    from tidegate.cli._report.output import write_output
    from tidegate.reports._format import TRANSCRIPTS_SUFFIX

    path: Path = options.output
    if path.name.endswith(TRANSCRIPTS_SUFFIX):
        raise ConfigurationError(f"--output {path} is named like a file of transcripts; choose another name")
    sources: list[Path] = [
        value for name, value in vars(options).items() if isinstance(value, Path) and name != "output"
    ]
    try:
        among_batches = path.suffix.lower() == ".json" and any(map(path.parent.samefile, sources))
        if among_batches or (path.exists() and any(map(path.samefile, sources))):
            raise ConfigurationError(f"--output {path} would be written over or among the reports; choose another name")
        write_output(path, text.replace("\n", os.linesep).encode(), private=private)
    except OSError as error:
        raise ConfigurationError(f"cannot write {path}: {error.strerror}; check --output") from None
