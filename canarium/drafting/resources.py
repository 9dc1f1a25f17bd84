"""Pair operations into resources: kinds of thing that can be created, found and deleted."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from canarium.drafting.operations import Operation, Undraftable
from canarium.drafting.words import Words, is_plural, noun, vocabulary, words

_VERBS = {
    "create": vocabulary("create add new insert save store make write put upload register"),
    "delete": vocabulary("delete remove destroy drop forget del"),
    "list": vocabulary("list filter all query search find paginate browse"),
    "read": vocabulary("get info read retrieve fetch show describe open view count"),
    "update": vocabulary("update edit modify patch"),
}
_ROLES = {verb: role for role, verbs in _VERBS.items() for verb in verbs}
_CHANGES = vocabulary("set send move mark run execute reset clear purge archive replace sync merge close")
_JOINTS = vocabulary("to from in by on for of")
_MAKES = re.compile(r"(?i)^(\w+ or )?(creat|save|upload|add|store|set|put|upsert|write|insert)")
_SAFE_PATH = re.compile(r"(/([\w.~:@!,;=+-]|\{[^{}/]+\})*)+")


@dataclass(frozen=True, eq=False)
class Resource:
    name: Words
    """Unique in its service, as in ("repo", "label")."""
    noun: Words
    create: Operation
    delete: Operation
    listing: Operation | None = None
    read: Operation | None = None
    update: Operation | None = None
    is_named_by_path: bool = False
    """Its create is sent to the item's own address, as in `PUT /files/{name}`."""


def role_of(operation: Operation) -> tuple[str, Words]:
    """What its name says it does, and to what: ("create", ("note",)) for `notes.create` or `add_note`."""
    last = operation.segments[operation.named_at] if operation.segments else ""
    named = () if "{" in last or (operation.shape[-1:] == ("{}",) and last not in _ROLES) else words(last)
    roles = [_ROLES[word] for word in named if word in _ROLES]
    if not roles:
        return "", ()
    # In `get_lists` and `add_list`, the first verb is the verb. In `views.create`, the last is.
    at = len(named) - 1 if "." in last and named[-1] in _ROLES else [w in _ROLES for w in named].index(True)
    role, rest = _ROLES[named[at]], [*named[:at], *named[at + 1 :]]
    if role in ("list", "read"):
        writes = {"create", "delete", "update"} & {_ROLES.get(word) for word in rest} or {*_CHANGES} & {*rest}
        if operation.reads is False or (writes and not operation.reads):
            return "", ()
    elif operation.reads or "all" in rest:
        return "", ()
    subject = "_".join(takewhile(lambda word: word not in _JOINTS, (w for w in rest if w != "all")))
    gets_many = named[at] in ("get", "read", "fetch") and is_plural(subject)
    return "list" if gets_many else role, noun(subject)


def only_reads(operation: Operation) -> bool:
    return bool(operation.reads) or role_of(operation)[0] in ("list", "read")


class Pairing:
    """`resources`, and for each create that makes none, why not."""

    def __init__(self, operations: Sequence[Operation]) -> None:
        self.reasons: dict[Operation, str] = {}
        self._at: dict[Words, dict[str, Operation]] = defaultdict(dict)
        self._items_of: dict[Words, list[Words]] = defaultdict(list)
        self._by_role: dict[tuple[str, Words], list[Operation]] = defaultdict(list)
        self._by_subject: dict[tuple[str, Words], list[Operation]] = defaultdict(list)
        usable = [operation for operation in operations if self._is_usable(operation)]
        for operation in usable:
            self._at[operation.shape].setdefault(operation.method, operation)
            if operation.method == "delete" and operation.shape[-1:] == ("{}",):
                self._items_of[_last_noun(operation.shape)].append(operation.shape)
            role, subject = role_of(operation)
            self._by_role[role, operation.folder].append(operation)
            self._by_subject[role, (*operation.folder, *subject[-1:])].append(operation)
        self.subjects = {
            role_of(o)[1] if o.method == "call" else _last_noun(o.shape)
            for o in usable
            if o.shape[-1] != "{}"
        }
        """Every kind of thing that the service speaks of."""
        found = []
        for operation in usable:
            try:
                found += self._resources(operation)
            except Undraftable as reason:
                self.reasons[operation] = str(reason)
        current = {resource.delete for resource in found if not resource.create.is_deprecated}
        kept = [r for r in found if not (r.create.is_deprecated and r.delete in current)]
        self.resources = _named(kept, usable)

    def _is_usable(self, operation: Operation) -> bool:
        path = operation.path
        if operation.method == "call":
            usable: object = operation.shape and re.fullmatch(r"[\w.:/-]+", operation.target)
        else:
            usable = operation.shape and _SAFE_PATH.fullmatch(path) and not re.search(r"//|/\.\.?(/|$)", path)
        if not usable:
            self.reasons[operation] = "Its path or name is not one that a step can send."
        return bool(usable)

    def _resources(self, create: Operation) -> list[Resource]:
        if create.method not in ("post", "put", "call"):
            return []
        role, subject = role_of(create)
        shape, here = create.shape, self._at[create.shape]
        if shape[-1] == "{}":
            return self._by_path(create, here)
        if role == "create" and (called := self._by_calls(create, subject)):
            return [called]
        if create.method == "call" or (role == "create" and subject and (*shape, "{}") not in self._at):
            if role == "create":
                raise Undraftable("Nothing deletes what it makes, so a canary could not clean up.")
            return []
        # A PUT to a collection usually replaces all of it.
        if create.method == "put" and ("post" in here or not re.match(r"(?i)create|add", create.summary)):
            return []
        return self._in_collection(create, shape[:-1] if role == "create" and not subject else shape)

    def _in_collection(self, create: Operation, collection: Words) -> list[Resource]:
        below = self._by_role["list", collection]
        listings = [self._at.get(collection, {}).get("get"), *_best([o for o in below if not role_of(o)[1]])]
        listing = next(filter(None, listings), None)
        own, kind = (*collection, "{}"), _last_noun(collection)
        # An item may live elsewhere than its collection, as /teams/{id} does for /orgs/{org}/teams.
        elsewhere = [s for s in self._items_of.get(kind, ())[:20] if self._holds_the_same(s, create)]
        addresses = [self._at[s] for s in [own, *elsewhere] if "delete" in self._at.get(s, {})]
        if not addresses:
            if listing and is_plural(collection[-1]):
                raise Undraftable(
                    "Nothing deletes one item of what it makes, so a canary could not clean up."
                )
            return []
        item = min(addresses, key=lambda at: (at["delete"].is_deprecated, "get" not in at))
        update = item.get("patch") or item.get("put")
        return [Resource((), kind, create, item["delete"], listing, item.get("get"), update)]

    def _holds_the_same(self, address: Words, create: Operation) -> bool:
        read = self._at[address].get("get")
        if not (read and read.reply and create.reply and read.reply.name):
            return False
        # In a container or a collection of its own, it would be another kind with the same shape.
        folder = address[: max(at for at, segment in enumerate(("", *address)) if segment != "{}")]
        container = folder[: max(at for at, segment in enumerate(("{}", *folder)) if segment == "{}")]
        is_apart = container != create.shape[: len(container)] or "post" in self._at.get(folder, {})
        return read.reply.name == create.reply.name and not is_apart

    def _by_path(self, create: Operation, here: dict[str, Operation]) -> list[Resource]:
        collection = self._at.get(create.shape[:-1], {})
        if "delete" not in here or create.shape[-2:-1] in ((), ("{}",)) or _is_an_id(create):
            return []
        makers = [o for o in (here.get("put"), here.get("post")) if o and _MAKES.search(o.summary or "put")]
        if makers[:1] != [create] or (create.method == "put" and "post" in collection):
            return []
        update = here.get("patch") or here.get("put")
        listing = collection.get("get")
        return [
            Resource(
                (), _last_noun(create.shape), create, here["delete"], listing, here.get("get"), update, True
            )
        ]

    def _by_calls(self, create: Operation, subject: Words) -> Resource | None:
        """Operations that are named for what they do, such as `create_note` and `/notes.delete`."""
        folder = create.shape[:-1]

        def alike(role: str) -> list[Operation]:
            others = self._by_subject[role, (*folder, *subject[-1:])]
            return _best([o for o in others if role_of(o)[1] == subject])

        # `remove_issue_from_project` leaves the issue, so it undoes only `add_issue_to_project`.
        if not (deletes := [o for o in alike("delete") if _container(o) in ((), _container(create))]):
            return None
        near = self._by_subject["list", (*folder, *subject[-1:])]
        related = [o for o in near if subject and role_of(o)[1][-len(subject) :] == subject]
        listings = alike("list") or _best(related) or _best(list(self._holding(subject, folder)))
        listing, read, update = (next(iter(o), None) for o in (listings, alike("read"), alike("update")))
        return Resource(
            (), subject or _last_noun(folder) or ("item",), create, deletes[0], listing, read, update
        )

    def _holding(self, subject: Words, folder: Words) -> Iterator[Operation]:
        """Reads that have a list named for the subject, or that name no subject."""
        for operation in [*self._by_role["list", folder], *self._by_role["read", folder]][:500]:
            lists = (
                [n for n, s in operation.reply.properties.items() if s.type == "array"]
                if operation.reply
                else []
            )
            if any(noun(name) == subject for name in lists) or role_of(operation) == ("list", ()):
                yield operation


def _container(operation: Operation) -> Words:
    named = noun(operation.segments[-1])
    return next((named[at + 1 :] for at, word in enumerate(named) if word in ("to", "from", "in", "on")), ())


def _is_an_id(operation: Operation) -> bool:
    last = [p for p in operation.parameters if p.place[0] == "path"][-1]
    return last.schema.type in ("integer", "number") or last.schema.format == "uuid"


def _best(operations: list[Operation]) -> list[Operation]:
    """Those that ask the least of their caller first, and then by how plainly their verb says it."""

    def rank(operation: Operation) -> tuple[bool, int, int, int]:
        named = words(operation.segments[operation.named_at])
        asks = [
            i for i in operation.inputs if i.is_required and words(i.name)[-1:] not in (("query",), ("q",))
        ]
        verb = min(list(_ROLES).index(word) for word in named if word in _ROLES)
        return operation.is_deprecated, len(asks), len(named), verb

    return sorted(operations, key=rank)


def _last_noun(shape: Words) -> Words:
    return next((noun(segment) for segment in reversed(shape) if "{" not in segment), ())


def _named(resources: list[Resource], operations: Sequence[Operation]) -> list[Resource]:
    """Name each by its path, less what every path starts with."""
    shapes = {tuple(takewhile("{}".__ne__, o.shape))[:-1] for o in operations if o.method != "get"}
    shared = len(list(takewhile(lambda column: len(set(column)) == 1, zip(*shapes, strict=False))))
    prefixes = Counter(words(o.target)[:1] for o in operations if o.method == "call")
    common = next(
        (p for p, count in prefixes.items() if count == len(operations) and p[:1] and p[0] not in _ROLES), ()
    )
    taken, named = Counter[Words](), []
    for resource in sorted(resources, key=lambda resource: not resource.is_named_by_path):
        kind = (resource.noun[len(common) :] if resource.noun[:1] == common else resource.noun) or ("item",)
        folders = ["_".join(noun(s)) for s in resource.create.shape[shared:-1] if "{" not in s and s != "api"]
        name = tuple(dict.fromkeys(filter(None, [*folders, "_".join(kind)])))
        taken[name] += 1
        name = name if taken[name] == 1 else (*name, str(taken[name]))
        named.append(replace(resource, name=name, noun=kind))
    return sorted(named, key=lambda resource: resource.name)
