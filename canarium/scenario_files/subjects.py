"""What a step of verify reads, going by the words of its address: the item, or a record of it. Pure functions."""

import re
from itertools import takewhile

from canarium.scenario_files.format import Step
from canarium.scenario_files.replies import shown
from canarium.scenario_files.templates import PLACEHOLDER, is_configured, variables
from canarium.scenario_files.writes import JOBS, outline, sends_tag

_READS = {
    *("get", "show", "describe", "read", "fetch", "view", "open", "inspect", "info", "lookup"),
    *("cat", "stat", "download", "retrieve", "load", "by", "name"),
}
_LISTS = {"list", "ls", "search", "find", "query"}
_ENDS = {
    "delete",
    "del",
    "remove",
    "rm",
    "destroy",
    "drop",
    "purge",
    "trash",
    "archive",
    "terminate",
    "cancel",
}
# As `_subject` spells them, without a final s.
_LOGS = {"history", "log", "audit", "activity", "activitie"}
_RECORDS = JOBS | {"statu", "event", "receipt", "delivery", "deliverie", "result", "version", "revision"}
_NAME = re.compile(r"[\w-]*\$\{tag\}[\w-]*")


def reads_a_log(step: Step, find: Step, cleanup: Step) -> bool:
    return bool(_subject(step) & _LOGS - _subject(find) - _subject(cleanup))


def asks_by_name(step: Step, find: Step, cleanup: Step, *, is_alone: bool) -> bool:
    """For the thing that the others go to. `is_alone` says that the exercise makes nothing else of that name."""
    words, others = _subject(step), [_subject(other) for other in (find, cleanup) if other.tool == step.tool]
    if not (others and sends_tag(step) and step.sent != find.sent and seeks_the_same_name(step, find)):
        return False
    says_read, nouns = not words.isdisjoint(_READS), words - _READS
    if nouns and nouns in (other - _READS - _LISTS - _ENDS - {"id"} for other in others):
        return says_read or not step.run
    # A search may lag, and a record outlasts the item.
    is_addressed = step.method == "GET" and "tag" in variables((step.path or "").partition("?")[0])
    return (
        is_alone and (says_read or is_addressed) and words.isdisjoint(_LISTS | _RECORDS.difference(*others))
    )


def seeks_the_same_name(step: Step, find: Step) -> bool:
    """Such as `${tag}-a`, and not `${tag}-b`."""
    return not set(_NAME.findall(shown(step.written))).isdisjoint(_NAME.findall(shown(find.written)))


def _subject(step: Step) -> set[str]:
    """The words of its address. Of a command, those before the item's name."""
    argv = takewhile(lambda word: all(map(is_configured, variables(word))), map(str, step.run or ()))
    named = " ".join(word for word in argv if not word.startswith("-")) or step.call or outline(step)
    return {
        re.sub("(?<=..)s$", "", word.lower())
        for word in re.findall("[A-Z]?[a-z]+", PLACEHOLDER.sub(" ", named))
    }
