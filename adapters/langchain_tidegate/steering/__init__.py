"""Delivers a conversation's overlays to the model, and keeps them from the client."""

from langchain_tidegate.steering._filter import hide_overlays
from langchain_tidegate.steering._middleware import SteeringMiddleware
from langchain_tidegate.steering._steer import asteer, steer

__all__ = ["SteeringMiddleware", "asteer", "hide_overlays", "steer"]
