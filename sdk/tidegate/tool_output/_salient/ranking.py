from collections.abc import Sequence
from tidegate.tool_output._salient.log import Log
from tidegate.tool_output._salient.scores import likelihoods, ranking


def rank_lines(lines):
    log = Log(lines)
    return ranking(log, likelihoods(log)) if len(log) > 1 else None


def rank_records(lines):
    return rank_lines(lines)
