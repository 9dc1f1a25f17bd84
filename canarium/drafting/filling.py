"""Give a request everything that it requires: a sample, a tagged parent, or a question for the user."""

import re
from typing import TYPE_CHECKING, Any

from canarium.drafting import fields
from canarium.drafting.listings import Values
from canarium.drafting.operations import PARAMETER, Input, Operation, Undraftable
from canarium.drafting.recipes import Recipe, Variable
from canarium.drafting.resources import Resource
from canarium.drafting.schemas import Place, Schema
from canarium.drafting.values import (
    ID_WORDS,
    NAMES,
    TAG,
    UNKNOWN,
    example,
    is_an_id,
    is_file,
    sample,
    text_file,
)
from canarium.drafting.words import Words, noun, one_line, plain, vocabulary

if TYPE_CHECKING:
    from canarium.drafting.recipe_book import RecipeBook

MAX_VALUES = 60
MAX_DEPTH = 8

_VAGUE = (*ID_WORDS, *vocabulary("name index number key slug path type"))
_ALWAYS = {
    "private": True,
    "public": False,
    "isprivate": True,
    "autoinit": True,
    "notify": False,
    "sendemail": False,
}
_ACTS_BY_ITSELF = vocabulary("automation schedule rule trigger policy hook webhook workflow job")
_SWITCHED_OFF = {"enabled": False, "active": False, "isactive": False, "paused": True, "disabled": True}


class Filler:
    def __init__(self, recipe: Recipe, book: "RecipeBook") -> None:
        self._recipe, self._book = recipe, book

    def required(
        self, operation: Operation, known: Values, *, makes: bool = True, asks: bool = True
    ) -> Values:
        """`known`, and a value for all else that is required. Only a create `makes` parents."""
        self._makes, self._asks, self._operation = makes, asks, operation
        self._values = values = dict(known)
        self._address()
        for parameter in operation.parameters:
            if parameter.is_required:
                self._fill(parameter)
        holders = {place[1:end] for place in known if place[0] == "body" for end in range(1, len(place))}
        for inside in sorted({(), *holders}, key=str):
            for field in operation.fields(inside):
                if field.is_required:
                    self._fill(field)
        for field in self._recipe.lessons.required.get(operation, ()):
            self._fill(field, was_missed=True)
        return values

    def precautions(self, values: Values) -> Values:
        """Optional switches that keep the item private, usable and quiet."""
        resource = self._recipe.resource
        switches = _ALWAYS | (_SWITCHED_OFF if resource.noun[-1] in _ACTS_BY_ITSELF else {})
        holders = sorted(
            {place[1:-1] for place, value in values.items() if place[0] == "body" and value == TAG}, key=str
        )
        return {
            field.place: switches[plain(field.name)]
            for inside in holders
            for field in resource.create.fields(inside)
            if plain(field.name) in switches and field.schema.type == "boolean"
            if field.place not in self._recipe.lessons.wrong_values
        }

    def refers_elsewhere(self, field: Input) -> bool:
        """Whether it names another resource's item, as a release's `tag_name` does."""
        *subject, last = noun(field.name) or ("",)
        own = self._recipe.resource.noun
        # Even if it cannot be made here, naming one that is not there may make it, and nothing would remove it.
        is_known = tuple(subject) in self._book.subjects and not {*subject} <= {*own}
        if last in ("name", "slug") and is_known and plain(field.name) not in NAMES:
            return True
        return bool(self._referents(field)) and (bool(subject) or plain(field.name) not in NAMES)

    def _address(self) -> None:
        """Fill the path. Parameters that stand together, as in /repos/{owner}/{repo}, name one thing."""
        operation, run = self._operation, list[Input]()
        by_name = {p.name: p for p in operation.parameters if p.place[0] == "path"}
        for at, segment in enumerate(operation.segments):
            named = [by_name[name] for name in PARAMETER.findall(segment)]
            run += [p for p in named if p.place not in self._values]
            if not run or (operation.shape[at + 1 : at + 2] == ("{}",) and not self._is_known(at + 1)):
                continue
            holder = next((noun(s) for s in reversed(operation.shape[: at + 1]) if "{" not in s), ())
            candidates = self._book.by_address.get(operation.shape[: at + 1], [])
            is_given = any(self._variable_name(p, holder) in self._book.given for p in run)
            if not is_given and (parent := self._parent(candidates)):
                order = [p.place for p in parent.resource.delete.parameters if p.place[0] == "path"]
                theirs = [parent.delete.values[place] for place in order]
                # All of the way to it, since the parent chose where it lives.
                self._values |= dict(zip([p.place for p in by_name.values()], theirs, strict=False))
            else:
                self._values |= {p.place: self._choice(p) or self._variable(p, holder) for p in run}
            run = []

    def _is_known(self, at: int) -> bool:
        return ("path", self._operation.segments[at].strip("{}")) in self._values

    def _choice(self, parameter: Input) -> Any:
        choice = sample(parameter) if "enum" in parameter.schema.keys else None
        return choice if isinstance(choice, str) and re.fullmatch(r"[\w-]+", choice) else None

    def _fill(self, field: Input, *, was_missed: bool = False) -> None:
        place, schema, values = field.place, field.schema, self._values
        if any(other[: len(place)] == place for other in values):
            return
        if len(values) >= MAX_VALUES or len(place) > MAX_DEPTH:
            raise Undraftable("Its required fields never end, or are too many: one may require itself.")
        is_given = self._makes and self._variable_name(field) in self._book.given and not schema.properties
        if is_given or (place in self._recipe.lessons.wrong_values and self._makes):
            values[place] = self._variable(field)
        elif self._refer(field):
            return
        elif was_missed and schema.type in ("array", "object") and (given := example(schema)) is not UNKNOWN:
            values[place] = given
        elif schema.type == "object" and schema.required:
            for name in schema.required:
                inner = schema.properties.get(name) or Schema.of({})
                if inner.keys.get("readOnly") is not True:
                    self._fill(Input((*place, name), inner, True))
        elif schema.type == "array" and (was_missed or self._needs_an_entry(field)):
            self._fill(Input((*place, 0), schema.items, True))
        elif is_file(field) and not self._operation.media_type.endswith("json"):
            values[place] = text_file("canary.txt")
        else:
            value = sample(field, self._recipe.resource.noun, may_identify=not self._recipe.name)
            values[place] = self._variable(field) if value is UNKNOWN else value

    def _needs_an_entry(self, field: Input) -> bool:
        """A required list may be empty, unless there are signs that the service wants more."""
        schema = field.schema
        if schema.number("minItems") or "enum" in schema.items.keys or is_an_id(field.name):
            return True
        return self._parent(self._referents(field)) is not None

    def _refer(self, field: Input) -> bool:
        """Fill a field that names another resource's item."""
        place, schema = field.place, field.schema
        if schema.type == "array" or not self.refers_elsewhere(field):
            return False
        if self._variable_name(field) in self._book.given or not (
            parent := self._parent(self._referents(field))
        ):
            self._values[place] = self._variable(field)
        elif schema.type == "object" and "id" not in schema.properties:
            if schema.required:
                return False  # They get the tag, as the parent's did, and so describe the parent.
            self._values[(*place, *parent.tag_at)] = parent.mark
        else:
            key = Input((*place, "id"), schema.properties["id"], True) if schema.type == "object" else field
            likely = fields.key_fields(key, parent.item, parent.resource.noun, parent.tag_at)
            self._values[key.place] = parent.handle(likely[0]) if likely else self._variable(field)
        return True

    def _referents(self, field: Input) -> list[Resource]:
        """The resources that a field is named for, nearest first."""
        schema, named = field.schema, noun(field.name)
        if {"enum", "const"} & schema.keys.keys() or schema.type == "boolean":
            return []
        subject = named[:-1] if len(named) > 1 and named[-1] in (*ID_WORDS, "name", "slug") else named
        own = self._recipe.resource
        if not subject or {*subject} <= {*own.noun[-1:], "new"} or subject == own.noun:
            return []
        is_suffixed = subject != named or schema.type in ("integer", "object")

        def is_meant(other: Resource) -> bool:
            in_type = "".join(other.noun) in plain(schema.name) and other.noun[-len(subject) :] == subject
            return other is not own and (other.noun == subject or (is_suffixed and in_type))

        def distance(other: Resource) -> tuple[int, int, int]:
            pairs = list(zip(other.create.shape[:-1], own.create.shape, strict=False))
            shared = next((n for n, (a, b) in enumerate(pairs) if a != b), len(pairs))
            return -len(other.noun), -shared, other.create.shape.count("{}")

        found = sorted(filter(is_meant, self._book.by_word.get(subject[-1], [])[:200]), key=distance)
        return [other for other in found if distance(other)[:2] == distance(found[0])[:2]]

    def _parent(self, candidates: list[Resource]) -> Recipe | None:
        recipe = self._recipe
        made = [r for r in recipe.lineage()[:-1] if r.resource in candidates]
        parent = made[0] if made else self._book.parent(candidates, recipe) if self._makes else None
        if parent and parent not in recipe.parents:
            recipe.parents.append(parent)
        return parent

    def _variable_name(self, field: Input, holder: Words = ()) -> str:
        name = re.sub(r"\W+", "_", field.name, flags=re.ASCII).strip("_")[:60]
        if field.place[0] != "path":
            outer = [step for step in field.place[1:-1] if isinstance(step, str) and step != field.name]
            holder = noun(outer[-1]) if outer else self._recipe.resource.noun
        if holder and plain(name) in _VAGUE and noun(name) != holder[-1:]:
            name = "_".join([*holder, name])
        return name if name[:1].isalpha() else f"value_{name}"

    def _variable(self, field: Input, holder: Words = ()) -> str:
        if not self._asks:
            raise Undraftable("It needs a value that only the user knows.")
        name = self._variable_name(field, holder)
        value = self._book.given.get(name)
        if field.schema.type in ("integer", "number", "object") and re.fullmatch(
            r"0|[1-9]\d{0,17}", str(value)
        ):
            value = int(str(value))
        note = (
            one_line(field.schema.description, 80) or f"the `{one_line(field.name, 40)}` of {self._operation}"
        )
        self._recipe.variables.setdefault(name, Variable(name, note, name in self._book.given, value))
        return f"${{var:{name}}}"


def nested(values: dict[Place, Any]) -> Any:
    """The JSON value that has each of these at its place."""
    if () in values:
        return values[()]
    steps = dict.fromkeys(place[0] for place in values)
    inner = {step: nested({p[1:]: v for p, v in values.items() if p[0] == step}) for step in steps}
    return [inner[0]] if 0 in inner else inner
