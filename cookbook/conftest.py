"""Lets `pytest cookbook/gate_release.py` find `_shared`, as `python cookbook/gate_release.py` does."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent))
