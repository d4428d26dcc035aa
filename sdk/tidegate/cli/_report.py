"""`tidegate report show | diff | check`: their arguments, and where their output goes."""

import argparse
import gc
import io
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from tidegate._errors import ConfigurationError

if TYPE_CHECKING:
    from tidegate.cli._page import Page

# Everything else is imported when a command runs, so that `tidegate trim` does not wait for it.

GATE_FAILED = 1
_SOURCE = "a report file, or a directory of batches"


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the subcommands."""
    parser.epilog = "Exit codes: 0 when all is well, 1 when a gate is not cleared, 2 for bad input."
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def add(name: str, purpose: str) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=purpose, description=f"{purpose.capitalize()}.", epilog=parser.epilog)
        command.set_defaults(run=_run, command=name)
        output = command.add_argument_group("output")
        output.add_argument("--format", choices=["terminal", "markdown", "junit", "html"], default="terminal")
        output.add_argument("-o", "--output", type=Path, metavar="FILE", help="write here, and print only the verdict")
        output.add_argument("--all", action="store_true", help="list every row in the terminal and in Markdown")
        return command

    show = add("show", "summarise a run")
    show.add_argument("report", type=Path, help=_SOURCE)

    diff = add("diff", "list what got worse between two runs, and fail on a regression")
    diff.add_argument("baseline", type=Path, help=_SOURCE)
    diff.add_argument("candidate", type=Path, help=_SOURCE)
    diff.add_argument(
        "--tolerance",
        type=_rate,
        default=0.0,
        metavar="RATE",
        help="the share of a case's trials that may get worse, as 0.1 or 10%% (default: 0)",
    )
    diff.add_argument("--strict", action="store_true", help="also fail on a removed case or an incompatible revision")

    check = add("check", "fail unless enough of a run's samples pass")
    check.add_argument("report", type=Path, help=_SOURCE)
    check.add_argument("--min-pass-rate", type=_rate, default=1.0, metavar="RATE", help="0.95 or 95%% (default: 100%%)")
    check.add_argument("--min-samples", type=int, default=1, metavar="N", help="fail with fewer samples (default: 1)")


def _rate(text: str) -> float:
    try:
        rate = float(f"{text[:-1].strip()}e-2" if text.endswith("%") else text)
    except ValueError:
        rate = -1.0
    if not 0 <= rate <= 1:
        raise argparse.ArgumentTypeError("give a number from 0 to 1 or a percentage, such as 0.95 or 95%")
    return rate


def _run(options: argparse.Namespace) -> int:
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
        _save(text, options)
        text = f"{page.headline}\n"
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A document is UTF-8 whatever the locale, while a screen gets escapes for what it cannot show.
        sys.stdout.reconfigure(encoding=sys.stdout.encoding if on_screen else "utf-8", errors="backslashreplace")
    sys.stdout.write(text)
    return GATE_FAILED if page.cleared is False else 0


def _build_page(options: argparse.Namespace) -> "Page":
    from tidegate.cli._diff import diff_page
    from tidegate.cli._show import run_page
    from tidegate.reports import check, load

    if options.command == "diff":
        return diff_page(load(options.baseline), load(options.candidate), options.tolerance, options.strict)
    batches = load(options.report)
    if options.command == "show":
        return run_page(batches)
    return run_page(batches, check(batches, min_pass_rate=options.min_pass_rate, min_samples=options.min_samples))


def _render(page: "Page", form: str, *, every_row: bool, on_screen: bool) -> str:
    from tidegate.cli._formats import to_html, to_junit, to_markdown, to_terminal

    if form == "terminal":
        return to_terminal(page, every_row=every_row, on_screen=on_screen)
    if form == "markdown":
        return to_markdown(page, every_row=every_row)
    return to_junit(page) if form == "junit" else to_html(page)


def _save(text: str, options: argparse.Namespace) -> None:
    path: Path = options.output
    sources: list[Path] = [
        value for name, value in vars(options).items() if isinstance(value, Path) and name != "output"
    ]
    try:
        among_batches = path.suffix.lower() == ".json" and any(map(path.parent.samefile, sources))
        if among_batches or (path.exists() and any(map(path.samefile, sources))):
            raise ConfigurationError(f"--output {path} would be written over or among the reports; choose another name")
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise ConfigurationError(f"cannot write {path}: {error.strerror}; check --output") from None
