"""Delivers a conversation's overlays to the model, and keeps them from the client."""

from langchain_tidegate.steering._middleware import SteeringMiddleware
from langchain_tidegate.steering._steerer import asteer, steer

__all__ = ["SteeringMiddleware", "asteer", "steer"]
