"""`tidegate report`."""

import argparse


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the subcommands."""
    parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
