"""Linear's GraphQL API, executed on a small schema."""

from canarium.fakes.linear.server import FakeLinear
from canarium.fakes.linear.workspace import PROJECT, TEAM_KEY, LinearFault

__all__ = ["PROJECT", "TEAM_KEY", "FakeLinear", "LinearFault"]
