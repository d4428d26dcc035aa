"""Makes reports of live traffic: a callback submits finished runs, and a thread assesses, batches and writes them."""

from tidegate.evals._recorder.recorder import Recorder, Run

__all__ = ["Recorder", "Run"]
