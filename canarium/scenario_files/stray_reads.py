"""How to read an item that no `find` lists, without touching anything else. Pure functions."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from canarium.scenario_files.accounting import Extra, adds_to_a_collection, writes_by_name
from canarium.scenario_files.aiming import DELETES
from canarium.scenario_files.format import Step
from canarium.scenario_files.steps import BoundStep
from canarium.scenario_files.templates import is_configured, variables
from canarium.scenario_files.writes import headers_for_a_read, outline

ITEM_ID = "canarium_id"


class Reads(NamedTuple):
    """A sweep can make them too, unless `verify` needs what the write captured."""

    item: BoundStep | None = None
    """A GET of its own address."""
    listing: BoundStep | None = None
    """A GET of its collection, only if the file has one too: on some queues, that takes the next message."""
    verify: BoundStep | None = None


def reads_of(extra: Extra, write: BoundStep, steps: Sequence[BoundStep]) -> Reads:
    known = {name for bound in steps if bound.phase in ("login", "locate") for name in bound.step.captures}
    is_known, step = partial(_needs_only, known), extra.step
    others = {name for bound in steps if bound is not write for name in bound.step.captures}
    own = set(step.captures) - others if extra.names_something_new else set()
    asks = (b for b in steps if b.step is extra.verified_by and _needs_only(known | own, b.step.written))
    verify = next(asks, None)
    path = _path(step)
    if step.makes or DELETES.search(outline(step)) or not is_known(path):
        return Reads(verify=verify)
    # Of the write's query only settings are kept, since the rest may be a command.
    query = {
        key: value
        for key, value in (step.query or {}).items()
        if variables(value) - {"tag"} and is_known(value)
    }
    headers = {key: value for key, value in headers_for_a_read(step).items() if is_known(value)}

    def get(name: str, place: str) -> BoundStep:
        read = Step.model_validate({"tool": step.tool, "get": place, "query": query, "headers": headers})
        descriptor_id = f"{write.descriptor_id}.{name}"
        return replace(
            write, descriptor_id=descriptor_id, name=f"{write.name}.{name}", phase="preview", step=read
        )

    if not adds_to_a_collection(step):
        return Reads(get("item", path) if writes_by_name(step) else None, verify=verify)
    collection = path.rstrip("/").removesuffix(".json")
    item = get("item", f"{collection}/${{{ITEM_ID}}}{path.removeprefix(collection)}")
    is_read = any((b.step.method, b.step.tool, _path(b.step)) == ("GET", step.tool, path) for b in steps)
    return Reads(item, get("listing", path) if is_read else None, verify)


def _path(step: Step) -> str:
    return (step.path or "").partition("?")[0]


def _needs_only(known: set[str], value: object) -> bool:
    return all(is_configured(name) or name in ("tag", *known) for name in variables(value))
