"""What a step of verify reads, going by its words: an item, or a record of it. Pure functions.

In doubt it is the item. The worst that follows is a run that asks for an `absent` step, and not a false pass.
"""

import re

from canarium.scenario_files.accounting import listed_kinds
from canarium.scenario_files.format import NOTHING, Definition, Step
from canarium.scenario_files.replies import shown
from canarium.scenario_files.templates import PLACEHOLDER, is_configured, texts, variables
from canarium.scenario_files.writes import JOBS, outline, sends_tag

_READS = {
    *("get", "show", "describe", "read", "fetch", "view", "open", "inspect", "info", "lookup"),
    *("stat", "download", "retrieve", "load", "by", "name"),
}
_SEARCHES = {"list", "search", "find", "query"}
# As `_words` spells them, without a final s.
_STATUS = "statu"
_LOGS = {"history", "log", "audit", "activity", "activitie"}
_RECORDS = JOBS | {_STATUS, "event", "receipt", "delivery", "deliverie", "result", "version", "revision"}
_NAME = re.compile(r"[\w-]*\$\{tag\}[\w-]*")
_COLUMNS = re.compile(r"\bselect\b.*?\bfrom\b", re.IGNORECASE | re.DOTALL)


def reads_a_log(step: Step, find: Step, cleanup: Step) -> bool:
    return bool(_subject(step) & _LOGS - _subject(find) - _subject(cleanup))


def kind_read_by_name(step: Step, definition: Definition) -> str | None:
    """Of all that the exercise makes, the thing whose steps are most like this one. None if `find` omits that.

    A tie goes to the kind that is removed last, when the others are gone too.
    """
    ends = {
        name: [removal.steps("find")[-1], removal.steps("cleanup")[-1]]
        for name, removal in definition.kinds.items()
    }
    if not (asked := [name for name, steps in ends.items() if _asks_by_name(step, *steps)]):
        return None
    writes = list(zip(definition.steps("exercise"), listed_kinds(definition), strict=True))
    things: list[tuple[str | None, list[Step], list[Step]]] = [
        (name, ends[name], [write for write, kinds in writes if kinds == (name,)]) for name in asked
    ]
    things += [(None, [], [write]) for write, kinds in writes if kinds is None or write.makes == NOTHING]
    own = _said(step) - _READS

    def in_common(thing: tuple[str | None, list[Step], list[Step]]) -> tuple[int, int]:
        _, removing, making = thing  # One step may make several kinds, and so have the words of them all.
        return len(own & _said(*removing, *making)), len(own & _said(*removing))

    return max(things, key=in_common)[0]


def seeks_the_same_name(step: Step, find: Step) -> bool:
    """Such as `${tag}-a`, and not `${tag}-b`."""
    return not set(_NAME.findall(shown(step.written))).isdisjoint(_NAME.findall(shown(find.written)))


def _asks_by_name(step: Step, find: Step, cleanup: Step) -> bool:
    is_at_home = step.tool in (find.tool, cleanup.tool)
    if not (is_at_home and sends_tag(step) and step.sent != find.sent and seeks_the_same_name(step, find)):
        return False
    words, known = _subject(step), _subject(find) | _subject(cleanup)
    new = words - known - _READS
    # A request that writes something else must not be repeated.
    if step.method and not step.only_reads and new and words.isdisjoint(_READS):
        return False
    # A search may lag, and a record outlasts the item.
    is_record = not new.isdisjoint(_RECORDS) and not (new == {_STATUS} and words & known)
    return not is_record and words.isdisjoint(_SEARCHES - _subject(cleanup))


def _subject(step: Step) -> set[str]:
    """The words of its address. Of a command, all but its options and the values of those that come last."""
    argv = [str(word) for word in step.run or ()]
    end = max(
        (i for i, word in enumerate(argv) if not all(map(is_configured, variables(word)))), default=len(argv)
    )
    named = (
        w for i, w in enumerate(argv) if not (w.startswith("-") or (i > end and argv[i - 1].startswith("-")))
    )
    return _words(_COLUMNS.sub(" ", " ".join(named)) or step.call or outline(step))


def _said(*steps: Step) -> set[str]:
    return _words(" ".join(text for _, text in texts([step.request for step in steps])))


def _words(text: str) -> set[str]:
    found = re.findall("[A-Z]+(?![a-z])|[A-Z]?[a-z]+", PLACEHOLDER.sub(" ", text))
    return {re.sub("(?<=..)s$", "", word.lower()) for word in found}
