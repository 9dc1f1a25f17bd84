"""Replies that a client can parse without importing the server."""

from typing import Literal

from pydantic import BaseModel


class Health(BaseModel):
    status: Literal["ok"]


class Problem(BaseModel):
    error: str
