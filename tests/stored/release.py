"""Runs the first release beside this checkout, from git's history."""

import os
import subprocess
from pathlib import Path

FIRST_RELEASE = "2b76761"
ROOT = Path(__file__).parents[2]


def unpack(folder, *paths):
    """Put these paths of the first release in `folder`. False if this checkout lacks its commit."""
    archive = subprocess.run(["git", "archive", FIRST_RELEASE, *paths], cwd=ROOT, capture_output=True)
    if not archive.returncode:
        subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return not archive.returncode


def unpack_release(folder):
    """The environment for a subprocess that imports the first release, or None if this checkout lacks its commit."""
    if not unpack(folder, "sdk", "adapters"):
        return None
    return os.environ | {"PYTHONPATH": f"{folder / 'sdk'}{os.pathsep}{folder / 'adapters'}"}
