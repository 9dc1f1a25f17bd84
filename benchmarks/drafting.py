"""Drafting from a document of 4,000 resources, beside one of 40."""

import json
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from measuring import ROOT, Comparison, Cost, in_turns

from canarium.drafting import openapi
from canarium.drafting.drafts import Drafter
from canarium.drafting.writing import file_text

sys.path.append(str(ROOT))
from tests.support.described import NUMBER, TEXT, document, resource

SIZES = (4000, 40)


def cost(count: int) -> Cost:
    """Every second resource needs the one before it as its parent."""
    paths = []
    for number in range(0, count, 2):
        parent = f"kind{number}_id"
        child = resource(f"/kind{number + 1}s", ("name", parent), name=TEXT, **{parent: NUMBER})
        paths += [resource(f"/kind{number}s"), child]
    content = json.dumps(document(*paths)).encode()
    began = time.perf_counter()
    drafter = Drafter("shop", openapi.operations_of(openapi.parse(content, "api"), "http://127.0.0.1"), {})
    drafts = drafter.drafts((), (), ())
    drafter.uncovered(drafts, {}, set())
    file_text(drafts)
    assert len(drafts) == count
    return Cost(time.perf_counter() - began)


def compare(folder: Path, repeats: int) -> Iterator[Comparison]:
    costs = in_turns([partial(cost, size) for size in SIZES], repeats)
    yield Comparison(f"Drafting, {SIZES[0]:,} resources", f"{SIZES[1]} resources", *costs)
