"""A service's drafts, each with its status, and the write operations that none of them covers."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from fnmatch import fnmatchcase
from typing import Any

from pydantic import ValidationError

from canarium.drafting.operations import Operation, Undraftable
from canarium.drafting.recipe_book import RecipeBook
from canarium.drafting.recipes import Lessons, Recipe, Variable
from canarium.drafting.resources import Pairing, Resource, only_reads, role_of
from canarium.drafting.steps import Phases, Steps
from canarium.scenario_files.checks import scenario_problems
from canarium.scenario_files.format import Definition


class Status(StrEnum):
    READY = "ready"
    NEEDS_INPUT = "needs_input"
    SENSITIVE = "sensitive"
    PASSED = "passed"
    FAILED = "failed"


@dataclass(eq=False)
class Draft:
    id: str
    recipe: Recipe
    steps: Steps
    variables: list[Variable]
    status: Status
    reason: str | None
    wants: list[str] = field(default_factory=list)
    """Variables that a try showed it to need."""

    @property
    def needs(self) -> list[str]:
        return [variable.name for variable in self.variables if not variable.is_set] + self.wants

    @property
    def summary(self) -> str:
        *parents, kind = (" ".join(recipe.resource.noun) for recipe in self.recipe.lineage())
        updates = any(step.purpose == "update" for step in self.steps.all())
        also = f", with a tagged {' and '.join(parents)}" if parents else ""
        return f"Create, {'update, ' * updates}read and delete one {kind}{also}."

    def layout(self) -> dict[str, Any]:
        """Its phases, as the file has them."""
        items = self.steps.items
        return {**self.steps.phases, **({"items": items} if len(items) > 1 else next(iter(items.values())))}

    def definition(self) -> dict[str, Any]:
        def plain(part: Phases | dict[str, Any]) -> dict[str, Any]:
            return {k: [s.keys for s in v] if isinstance(v, list) else plain(v) for k, v in part.items()}

        given = {v.name: v.value for v in self.variables if v.value is not None}
        return plain(self.layout()) | ({"vars": given} if given else {})


def slug(tool: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", tool.lower()).strip("-") or "tool"


def is_asked_for(scenario_id: str, only: Sequence[str]) -> bool:
    return not only or any(fnmatchcase(scenario_id, pattern) for pattern in only)


class Drafter:
    """Drafts are made afresh from the description and `lessons`, so that a mended parent mends its children."""

    def __init__(self, tool: str, operations: Sequence[Operation], given: Mapping[str, Any]) -> None:
        self.tool, self.operations, self.given = tool, operations, given
        self.pairing = Pairing(operations)
        self.lessons: dict[Resource, Lessons] = defaultdict(Lessons)
        self._reasons = dict(self.pairing.reasons)

    def id_of(self, resource: Resource) -> str:
        return ".".join([slug(self.tool), *resource.name])

    def book(self) -> RecipeBook:
        return RecipeBook(self.pairing, self.given, self.lessons)

    def drafts(
        self, only: Sequence[str], taken: Collection[str], covered: Collection[Operation]
    ) -> list[Draft]:
        """Those that `only` matches, but for IDs that are `taken` and creates that are `covered`."""
        book, found = self.book(), []
        for resource in self.pairing.resources:
            try:
                draft = self.draft(resource, book)
                if not is_asked_for(draft.id, only):
                    raise Undraftable(f"--only leaves out its draft, {draft.id}.")
                if draft.id in taken or (resource.create in covered and resource.delete in covered):
                    raise Undraftable("The config has a scenario for its resource, which does not use it.")
                found.append(draft)
            except Undraftable as reason:
                self._reasons[resource.create] = str(reason)
        return found

    def redraft(self, resource: Resource) -> Draft | None:
        """With the latest lessons, if it can still be drafted."""
        try:
            return self.draft(resource, self.book())
        except Undraftable:
            return None

    def draft(self, resource: Resource, book: RecipeBook) -> Draft:
        scenario_id, recipe = self.id_of(resource), book.recipe(resource)
        steps = Steps(recipe, self.tool, scenario_id)
        sent = str([step.keys for step in steps.all()])
        asked = {name: v for each in recipe.lineage() for name, v in each.variables.items()}
        variables = [v for name, v in asked.items() if f"${{var:{name}}}" in sent]
        draft = Draft(scenario_id, recipe, steps, variables, Status.READY, None)
        if recipe.sensitivity:
            draft.status, draft.reason = Status.SENSITIVE, recipe.sensitivity
        elif draft.needs:
            draft.status, draft.reason = Status.NEEDS_INPUT, f"Only you know {', '.join(draft.needs)}."
        try:
            problems = [
                text
                for _, text in scenario_problems(scenario_id, Definition.model_validate(draft.definition()))
            ]
        except ValidationError as error:
            problems = [error.errors()[0]["msg"]]
        if problems:
            raise Undraftable(f"Its draft would not be a valid scenario: {problems[0]}")
        return draft

    def uncovered(
        self, drafts: Sequence[Draft], covered: Mapping[Operation, set[str]], failing: set[str]
    ) -> dict[Operation, str]:
        """Why each write operation is in no draft and in none of the config's scenarios, or only in failing ones."""
        senders = {operation: set(ids) for operation, ids in covered.items()}
        for draft in drafts:
            for step in draft.steps.all():
                senders.setdefault(step.operation, set()).add(draft.id)
        failing = failing | {draft.id for draft in drafts if draft.status is Status.FAILED}
        used = {operation for operation, ids in senders.items() if ids - failing}
        reasons, drafted = dict(self._reasons), {draft.recipe.resource: draft for draft in drafts}
        for resource in self.pairing.resources:
            inherited = self._reasons.get(resource.create)
            for operation in filter(None, (resource.delete, resource.update)):
                if resource in drafted:
                    reasons[operation] = _not_updated(drafted[resource])
                elif inherited:
                    reasons.setdefault(operation, f"{resource.create} has no draft. {inherited}")
        reasons |= {each: f"{min(ids)} sends it, but has never passed." for each, ids in senders.items()}
        addresses = {resource.delete.shape for resource in drafted}
        collections = {resource.create.shape for resource in self.pairing.resources}
        return {
            operation: reasons.get(operation) or _stands_alone(operation, addresses, collections)
            for operation in self.operations
            if operation not in used
            and not operation.reads
            and not (operation.method == "call" and only_reads(operation))
        }


def _not_updated(draft: Draft) -> str:
    if "update" in draft.recipe.lessons.dropped:
        return f"The service refused or ignored the update that {draft.id} tried."
    return f"{draft.id} has no spare text field to change and read back."


def _stands_alone(
    operation: Operation, addresses: Collection[object], collections: Collection[object]
) -> str:
    if operation.is_deprecated:
        return "It is deprecated."
    if only_reads(operation):
        return "By its name it only reads."
    if operation.method != "call" and operation.method != "post" and operation.shape in collections:
        return "It acts on a whole collection, and so on other people's items."
    if operation.shape in addresses:
        return "It is a second way to change an item that has a draft."
    if operation.method == "delete" or role_of(operation)[0] == "delete":
        return "Nothing is known to create what it deletes."
    if operation.method in ("put", "patch") or role_of(operation)[0] == "update":
        return "It changes something that no draft creates, or one aspect of an item. Add a step by hand."
    return "It is an action, with no list and delete to pair it with. Write its scenario by hand."
