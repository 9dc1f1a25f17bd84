"""The writes of an exercise that no `find` can account for. They would pile up unseen, under passing runs."""

import re
from collections.abc import Iterator

from canarium.config.yaml_values import Location
from canarium.scenario_files.format import Definition, Removal, Step
from canarium.scenario_files.templates import variables
from canarium.scenario_files.writes import kinds_made, outline, resemblance, sends_tag

_REMEDY = (
    "Give it an entry of its own under `items`. If it is removed with another entry, name that in `makes`."
)
_MUTATION = re.compile(r"\bmutation\b[^{]*\{\s*(?:\w+\s*:\s*)?(\w+)")


def unaccounted(definition: Definition) -> Iterator[tuple[Location, str]]:
    if definition.read_only or definition.is_declaration:
        return
    writes = zip(definition.placed("exercise"), kinds_made(definition), strict=True)
    creating = [(place, step, kind) for (_, place, step), kind in writes if kind is not None]
    for place, step, kind in creating:
        removal = definition.kinds[kind]
        if step.makes or step.run or _goes_with_its_parent(step, removal):
            continue
        rivals = [other for _, other, same in creating if same == kind and sends_tag(other)]
        found = max(rivals, key=lambda other: resemblance(other, removal), default=step)
        if not sends_tag(step) and len(creating) > 1:
            yield (
                place,
                "this step writes without ${tag}, so no `find` can tell what it made. Put the tag in it.",
            )
        elif _address(step) != _address(found):
            yield (
                place,
                f"this step and another make different things, and one `find` lists only one. {_REMEDY}",
            )
        elif _is_elsewhere(step, removal):
            yield place, f"neither `find` nor `cleanup` goes where this step writes. {_REMEDY}"


def _address(step: Step) -> object:
    query = step.json_body.get("query") if isinstance(step.json_body, dict) else None
    mutation = _MUTATION.search(query) if isinstance(query, str) else None
    # Two files in one folder are found by one listing.
    place = (
        outline(step).rpartition("/")[0] if "tag" in variables((step.path or "").rpartition("/")[2]) else None
    )
    return step.call, outline(step) if place is None else place, mutation and mutation[1]


def _goes_with_its_parent(step: Step, removal: Removal) -> bool:
    parents = [outline(other) for other in removal.steps("cleanup") if other.method == "DELETE"]
    return any(outline(step).startswith(f"{parent}/") for parent in parents)


def _is_elsewhere(step: Step, removal: Removal) -> bool:
    """It adds to a collection, and what is deleted is in another."""
    deletes = [outline(other) for other in removal.steps("cleanup") if other.method == "DELETE"]
    paths = " ".join([*deletes, outline(removal.steps("find")[-1])]).lower()
    collection = outline(step).rpartition("/")[2].lower()
    is_plural = bool(re.fullmatch(r"[a-z_-]+s", collection))
    return step.method == "POST" and bool(deletes) and is_plural and collection[:-2] not in paths
