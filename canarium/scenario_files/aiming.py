"""What a cleanup's steps aim at: whether the ID is the item's own, and which step is the delete."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from canarium.scenario_files.format import Step
from canarium.scenario_files.replies import shown
from canarium.scenario_files.templates import Values, variables
from canarium.scenarios.forms import holds_tag

_RELATED_ID = re.compile(
    r"(user|owner|author|creator|created_?by|reporter|assignee|sender|account|org|organi[sz]ation|workspace"
    r"|parent|project|team|group|repo|repository|channel|folder)[._]?id$",
    re.IGNORECASE,
)
DELETES = re.compile(r"delete|remove|destroy|purge", re.IGNORECASE)
"""A service that has the verb in the address may act on it whatever the method."""
_READING_CALL = re.compile(r"(^|[\W_])(get|read|list|search|find|open|fetch|show|view)", re.IGNORECASE)


def writes_before_delete(cleanup: Sequence[Step], ids: Collection[str]) -> list[Step]:
    """If its last step deletes by one of these IDs, the earlier steps that may have changed the item."""
    *earlier, last = cleanup

    def is_aimed(step: Step) -> bool:
        return not variables(step.request).isdisjoint(ids)

    writes = [s for s in earlier if is_aimed(s) and not (s.only_reads or _READING_CALL.search(s.call or ""))]
    return writes if deletes(last) and is_aimed(last) else []


def deletes(step: Step) -> bool:
    """GraphQL and JSON-RPC have the verb in the body."""
    named = shown([step.path, step.call, step.run, step.request.get("json")])
    return step.method == "DELETE" or bool(DELETES.search(named))


def names_a_relation(entry: Any, sources: Mapping[str, str], values: Values, tag: str) -> bool:
    """Whether each capture, given with its JMESPath, is the ID of the entry's owner, its project or the like."""

    def is_foreign(name: str, source: str) -> bool:
        if not (related := _RELATED_ID.search(source)):
            return False
        return shown(values[name]) != own and not holds_tag(shown(entry.get(related[1])), tag)

    own = own_id(entry)
    return bool(own and sources) and all(is_foreign(name, source) for name, source in sources.items())


def own_id(entry: Any) -> str | None:
    fields = entry.items() if isinstance(entry, dict) else ()
    return next((shown(value) for key, value in fields if key.lower() in ("id", "_id")), None)
