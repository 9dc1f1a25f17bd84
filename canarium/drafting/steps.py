"""A recipe as the steps of a scenario."""

from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from canarium.drafting.deciding import CHANGED
from canarium.drafting.filling import nested
from canarium.drafting.listings import expression, search_of
from canarium.drafting.operations import PARAMETER, Operation, Undraftable
from canarium.drafting.recipes import Recipe, Request
from canarium.drafting.schemas import Place, Schema
from canarium.drafting.values import is_a_path
from canarium.scenario_files.format import NOTHING
from canarium.scenario_files.templates import variables


@dataclass(frozen=True)
class DraftStep:
    keys: dict[str, Any]
    comment: str
    recipe: Recipe
    operation: Operation
    purpose: str
    """`create`, `read`, `update`, `list` or `delete`."""


Phases = dict[str, list[DraftStep]]


class Steps:
    """`phases`, and in `items` the find and cleanup of each thing that it makes."""

    def __init__(self, recipe: Recipe, tool: str, scenario_id: str) -> None:
        self._main, self._tool, self._id = recipe, tool, scenario_id
        lineage = recipe.lineage()
        requests = [r for each in lineage for r in each.requests() if r is not each.update or each is recipe]
        self._used = variables([list(request.values.values()) for request in requests])
        # Without its ID from the create's reply, an item is verified in the list, and not updated.
        self._is_addressed = not self._captures(recipe, ()) or self._is_in_reply(recipe) or recipe.is_narrowed
        if not (recipe.read or recipe.update or (recipe.create.operation.reply or Schema.of({})).properties):
            self._is_addressed = False  # Nothing needs the ID before cleanup, so nothing is guessed.
        self._updates = bool(recipe.update and self._is_addressed)
        self.phases: Phases = {
            "exercise": [step for each in lineage for step in self._make(each)],
            "verify": [self._verify()],
        }
        self.items: dict[str, Phases] = {
            each.label: {"find": self._find(each), "cleanup": self._cleanup(each)} for each in lineage
        }

    def all(self) -> list[DraftStep]:
        return [
            step
            for phases in (self.phases, *self.items.values())
            for steps in phases.values()
            for step in steps
        ]

    def _make(self, recipe: Recipe) -> list[DraftStep]:
        is_main, create = recipe is self._main, recipe.create
        comment = create.operation.summary if is_main else f"The {_called(recipe)} that it needs, tagged too."
        needs_id = bool(self._captures(recipe, ())) and (self._is_addressed or not is_main)
        in_reply = needs_id and self._is_in_reply(recipe)
        captures = {"capture": self._captures(recipe, create.envelope or ())} if in_reply else {}
        steps = [self._step(recipe, create, "create", comment, **captures)]
        if needs_id and not in_reply:
            steps.append(self._look_up(recipe))
        builds_on_it = self._updates or not is_main
        if builds_on_it and needs_id and recipe.read:
            steps.append(self._confirm(recipe, recipe.read, "Go on only if that ID leads to this run's tag."))
        elif builds_on_it and in_reply:
            steps[0].keys["expect"] = _holding(recipe, create.envelope or ())
        if is_main and self._updates and recipe.update:
            steps.append(self._step(recipe, recipe.update, "update", recipe.update.operation.summary))
        return steps

    def _is_in_reply(self, recipe: Recipe) -> bool:
        return recipe.create.envelope is not None

    def _look_up(self, recipe: Recipe) -> DraftStep:
        comment = "The create does not answer with the ID, so look it up."
        if not recipe.listing:
            assert recipe.read
            return self._step(
                recipe,
                recipe.read,
                "read",
                comment,
                capture=self._captures(recipe, recipe.read.envelope or ()),
            )
        first_page = {
            p: v for p, v in recipe.listing.values.items() if v not in ("${page}", "${offset}", "${cursor}")
        }
        ours = f"{recipe.each.removeprefix('@')}[?{expression(recipe.tag_at)} == '{recipe.mark}'] | [0] | "
        captures = {name: ours + path for name, path in self._captures(recipe, ()).items()}
        return self._step(
            recipe, Request(recipe.listing.operation, first_page), "list", comment, capture=captures
        )

    def _verify(self) -> DraftStep:
        recipe, comment = self._main, "Read it back on a new connection."
        if recipe.read and self._is_addressed:
            expected = _holding(recipe, recipe.read.envelope or (), self._updates)
            return self._step(recipe, recipe.read, "read", comment, expect=expected)
        step = self._listing(recipe, comment)
        step.keys.update(where=_holding(recipe, (), self._updates), within="10s")
        return step

    def _find(self, recipe: Recipe) -> list[DraftStep]:
        """Those of its parents that the way to it leads through are found first."""
        needed, steps = {recipe}, list[DraftStep]()
        for each in reversed(recipe.lineage()):
            sent = [r.values for n in needed for r in (n.listing, n.read, n.delete) if r]
            is_inside = any(
                n.create.operation.shape[: len(each.delete.operation.shape)] == each.delete.operation.shape
                for n in needed
                if n is not each and each.delete.operation.method == "delete"
            )
            if (
                each in needed
                or is_inside
                or each.captures.keys() & variables([list(v.values()) for v in sent])
            ):
                needed.add(each)
                steps.insert(
                    0,
                    self._listing(
                        each, "" if each is recipe else f"First the {_called(each)} that holds it."
                    ),
                )
        return steps

    def _listing(self, recipe: Recipe, comment: str) -> DraftStep:
        keys: dict[str, Any]
        if listing := recipe.listing:
            search = None if recipe.is_narrowed else search_of(listing.operation)
            comment = comment or "Find it by the tag alone, in case a reply is lost." + (
                f" If the list is long, try sending `{search.name}`." if search else ""
            )
            keys = {"each": recipe.each, "next": recipe.next, "where": _holding(recipe, ())}
            return self._step(recipe, listing, "list", comment, **keys, capture=self._captures(recipe, ()))
        if not recipe.read:
            raise Undraftable("Nothing lists what it makes.")
        at = recipe.read.envelope or ()
        keys = {"missing": 404, "where": _holding(recipe, at), "capture": self._captures(recipe, at)}
        return self._step(
            recipe, recipe.read, "read", comment or "Its name is the tag, so ask for it by name.", **keys
        )

    def _cleanup(self, recipe: Recipe) -> list[DraftStep]:
        steps = [self._step(recipe, recipe.delete, "delete", recipe.delete.operation.summary)]
        if recipe.read:
            steps.insert(
                0, self._confirm(recipe, recipe.read, "Delete it only if it carries this run's tag.")
            )
        return steps

    def _confirm(self, recipe: Recipe, read: Request, comment: str) -> DraftStep:
        return self._step(recipe, read, "read", comment, expect=_holding(recipe, read.envelope or ()))

    def _captures(self, recipe: Recipe, inside: Place) -> dict[str, str]:
        def source(place: Place) -> str:
            path, schema = expression((*inside, *place)), recipe.item.at(place)
            return f"split({path}, '/')[-1]" if schema and is_a_path(schema) else path

        return {name: source(place) for name, place in recipe.captures.items() if name in self._used}

    def _step(self, recipe: Recipe, request: Request, purpose: str, comment: str, **more: Any) -> DraftStep:
        operation = request.operation
        parts = nested(request.values) if request.values else {}
        keys: dict[str, Any] = {}
        if recipe is self._main and purpose in ("create", "update", "delete"):
            keys["action"] = f"{self._id}.{purpose}"
        if purpose == "create" and self._main.parents:
            keys["makes"] = recipe.label
        elif purpose == "update" and operation.method not in ("patch", "put"):
            keys["makes"] = NOTHING
        keys["tool"] = self._tool
        if operation.method == "call":
            keys |= {"call": operation.target, "with": parts.get("body")}
        else:
            keys[operation.method] = PARAMETER.sub(lambda m: _in_path(parts["path"][m[1]]), operation.path)
            headers, media_type = parts.get("headers", {}), operation.media_type
            body_key = _body_key(media_type)
            if body_key == "json" and media_type != "application/json" and "body" in parts:
                headers["Content-Type"] = media_type
            empty: object = (
                {} if operation.body and operation.method == "post" and body_key == "json" else None
            )
            keys |= {
                "query": parts.get("query"),
                "headers": headers or None,
                body_key: parts.get("body", empty),
            }
        keys |= {key: value for key, value in more.items() if value}
        return DraftStep(
            {k: v for k, v in keys.items() if v is not None}, comment, recipe, operation, purpose
        )


def _body_key(media_type: str) -> str:
    if media_type.endswith("json"):
        return "json"
    return "multipart" if "multipart" in media_type else "form"


def _in_path(value: object) -> str:
    return value if isinstance(value, str) and value.startswith("${") else quote(str(value), safe="")


def _holding(recipe: Recipe, inside: Place, changed: bool = False) -> Any:
    held = {recipe.tag_at: recipe.mark} | ({recipe.changed_at: CHANGED} if changed else {})
    return nested({(*inside, *place): value for place, value in held.items()})


def _called(recipe: Recipe) -> str:
    return " ".join(recipe.resource.noun)
