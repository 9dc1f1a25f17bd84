"""Which of an exercise's steps create something, and which kind of item each makes. Pure functions."""

import re
from collections.abc import Iterable, Iterator, Sequence

from canarium.scenario_files.format import NOTHING, Definition, Removal, Step
from canarium.scenario_files.templates import PLACEHOLDER, texts, variables

CREDENTIAL = re.compile(
    r"token(?!_url)|secret|passw|(^|api.?|access.?)key$|authorization|^auth$|cookie|session$|csrf|jwt",
    re.IGNORECASE,
)
"""The names that people give to what they sign in with."""

CHANGES = ("PATCH", "DELETE", "PROPPATCH", "MOVE", "LOCK", "UNLOCK")
_SIGNS_IN = re.compile(r"log_?in|sign_?in|auth|token|session", re.IGNORECASE)
JOBS = {"task", "job", "operation"}
_VERBS = {"create", "add", "new", "list", "get", "search", "find", "delete", "remove", "api"}


def is_credential(name: str) -> bool:
    """A plain `key` is more often an issue's or an object's name."""
    return name.lower() != "key" and bool(CREDENTIAL.search(name))


def kinds_made(definition: Definition) -> list[str | None]:
    """For each step of the exercise, the kind of item that it creates, or None if it creates none."""
    steps, kinds = definition.steps("exercise"), definition.kinds
    creating = list(_creating(steps, kinds.values())) or [0]
    made: list[str | None] = [None] * len(steps)
    names = list(kinds)
    for order, index in enumerate(creating if steps else ()):
        # Where nothing else tells, the kinds are in the order of their making.
        expected = names[min(order, len(names) - 1)]
        step = steps[index]
        made[index] = max(
            names, key=lambda name: (name == step.makes, resemblance(step, kinds[name]), name == expected)
        )
    return made


def made_ids(definition: Definition) -> dict[str, str]:
    """The captures that may identify an item, each with its kind."""
    ids: dict[str, str] = {}
    kind, has_tagged = next(iter(definition.kinds)), False
    for step, made in zip(definition.steps("exercise"), kinds_made(definition), strict=True):
        kind = kind if made is None else made
        # What was captured before the tag was first sent, such as a session, cannot be the item's.
        has_tagged |= sends_tag(step)
        ids |= dict.fromkeys(step.captures if has_tagged else (), kind)
    verify = definition.steps("verify")
    for step in verify:
        owner = max(
            definition.kinds, key=lambda name: (resemblance(step, definition.kinds[name]), name == kind)
        )
        ids |= {name: owner for name in step.captures if name not in ids}
    listed = {name for removal in definition.kinds.values() for name in removal.steps("find")[-1].captures}
    # A `key` in a path is an item's name, and so is one that `find` lists and a command or tool is given.
    addresses = variables([(step.path or "").partition("?")[0] for step in verify])
    addresses |= listed & variables([[step.run, step.arguments] for step in verify])
    jobs = _job_ids(definition)
    return {
        name: kind
        for name, kind in ids.items()
        if not (name in jobs or (is_credential(name) if name in addresses else CREDENTIAL.search(name)))
    }


def _job_ids(definition: Definition) -> set[str]:
    """A create may answer with the ID of a job for verify to poll. The job outlasts the item."""
    removing = [step for _, _, step in definition.placed("find", "cleanup")]
    nouns = JOBS.difference(*map(words, removing))
    jobs = set()
    for step in definition.steps("verify"):
        for folder, name in re.findall(r"(\w*)/\$\{(\w+)", step.path or ""):
            if folder.removesuffix("s") in nouns or name.lower().startswith(tuple(nouns)):
                jobs.add(name)
    return jobs.difference(*(step.captures for step in removing))


def sends_tag(step: Step) -> bool:
    return "tag" in variables(step.request)


def outline(step: Step) -> str:
    """Its path with the variables blanked, so that `GET /issues/${id}` and `DELETE /issues/${n}` are alike."""
    return PLACEHOLDER.sub("{}", (step.path or "").partition("?")[0]).strip("/")


def headers_for_a_read(write: Step) -> dict[str, object]:
    """Its headers, without its conditions and those of its body."""
    headers = (write.headers or {}).items()
    return {
        key: value
        for key, value in headers
        if not key.lower().startswith(("if-", "content-", "x-http-method"))
    }


def _place(step: Step) -> set[str]:
    return variables(step.path or "")


def _creating(steps: Sequence[Step], removals: Iterable[Removal]) -> Iterator[int]:
    listings = {(step.tool, outline(step)) for removal in removals for step in removal.steps("find")[-1:]}
    parents, paths, has_created = set[str](), set[str | None](), False
    for index, step in enumerate(steps):
        is_change = has_created and (
            step.method in CHANGES
            # A part of an earlier item goes with that item.
            or bool(parents & _place(step))
            or (step.method == "PUT" and step.path in paths)
            or (not sends_tag(step) and bool(parents & variables(step.request)))
        )
        is_listed = step.method == "POST" and sends_tag(step) and (step.tool, outline(step)) in listings
        is_change &= not is_listed or step.makes == NOTHING
        if step.makes not in (None, NOTHING) or not (step.only_reads or is_change or _signs_in(step)):
            yield index
            has_created = True
            paths.add(step.path)
        if has_created and sends_tag(step):
            parents.update(step.captures)


def _signs_in(step: Step) -> bool:
    named = _SIGNS_IN.search(step.path or step.call or "") or any(map(CREDENTIAL.search, step.captures))
    return bool(named) and not sends_tag(step)


def resemblance(step: Step, removal: Removal) -> float:
    others = [*removal.steps("find")[-1:], *removal.steps("cleanup")]
    own = words(step)
    return max((len(own & words(o)) / len(own | words(o) | {""}) for o in others), default=0)


def words(step: Step) -> set[str]:
    named = outline(step) if step.method else step.call or " ".join(text for _, text in texts(step.run))
    found = re.findall(r"[a-z]+", PLACEHOLDER.sub(" ", named).lower())
    return {word.removesuffix("s") for word in found} - _VERBS
