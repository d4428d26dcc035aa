"""Ranks the lines of a log by how much they help to diagnose it."""

from collections.abc import Mapping

import numpy as np

from tidegate.tool_output._salient import weights
from tidegate.tool_output._salient.features import Features, context_features, failed_steps, own_features
from tidegate.tool_output._salient.log import Log
from tidegate.tool_output._salient.series import (
    Reals,
    fading_down,
    fading_up,
    latest,
    log2,
    rank_in_group,
)

P = dict(cost=0.6, copy=1.0, repeat=0.2, drop=2.0, down=0.3, up=0.6, pins=1)


def weigh(features: Features, by_name: Mapping[str, float], count: int) -> Reals:
    total = np.zeros(count)
    for name, values in features:
        total += by_name[name] * values
    return total


def likelihoods(log: Log) -> Reals:
    """The log-odds, up to a constant, that each line is part of the failure's explanation."""
    own = weigh(own_features(log), weights.OWN, len(log))
    return weigh(context_features(log, own), weights.CONTEXT, len(log))


def ranking(log: Log, scores: Reals) -> list[int]:
    scores = scores - P["cost"] * log2(log.width.clip(0, 512) + 16)
    scores -= P["copy"] * log2(1 + rank_in_group(log.copies, scores))
    scores -= P["repeat"] * log2(1 + rank_in_group(log.repeats, scores))
    scores = np.maximum(scores, np.maximum(fading_down(scores, P["down"]), fading_up(scores, P["up"])) - P["drop"])
    order = np.argsort(-scores, kind="stable")
    pins = [order[0], len(log) - 1, 0] if P["pins"] else []
    return log.index[np.concatenate((pins, order)).astype(int)].tolist()
