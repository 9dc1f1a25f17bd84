"""Cutting a list into pages."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from typing import Generic, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Paged(Generic[T]):
    items: Sequence[T]
    number: int
    pages: int
    total: int


def paged(items: Sequence[T], number: int, size: int) -> Paged[T]:
    """A number past the end gives the last page, since a list can shrink between two looks."""
    pages = max(ceil(len(items) / size), 1)
    number = min(number, pages)
    return Paged(items[(number - 1) * size : number * size], number, pages, len(items))
