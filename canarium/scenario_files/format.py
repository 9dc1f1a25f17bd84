"""The shape of a scenario file. What must hold between its parts is in `checks`."""

from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    Tag,
    model_validator,
)

from canarium.config.settings import Text
from canarium.config.yaml_values import Location, converted
from canarium.scenario_files.values import (
    Assertions,
    Id,
    Json,
    Parameter,
    Patience,
    RawText,
    Scalar,
    Statuses,
    Vars,
    by_value,
    typed,
)

MAX_STEPS = 100
NOTHING = "nothing"
"""As `makes`: whatever the step makes is gone once cleanup is done."""
VERBS = ("get", "head", "post", "put", "patch", "delete")
HTTP_KINDS = (*VERBS, "request")
BODIES = ("json", "form", "body", "multipart")
READS = ("GET", "HEAD", "OPTIONS", "PROPFIND", "REPORT", "SEARCH", "QUERY")
REMOVAL_PHASES = ("find", "cleanup", "absent")
PHASES = ("login", "locate", "exercise", "verify", *REMOVAL_PHASES)

_SENT = frozenset({*HTTP_KINDS, *BODIES, "query", "headers", "call", "with", "run", "env"})


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


def _key(description: str, **options: Any) -> Any:
    return Field(None, description=description, **options)


def _shape(value: object) -> str:
    return "a mapping" if isinstance(value, dict) else "a list" if isinstance(value, list) else "a value"


class File(_Part):
    """A file in a multipart body."""

    filename: Scalar = _key("The file's name. Without one, it is a field that has a type.")
    content: Scalar = _key("The file's text.")
    content_base64: Text | None = _key("The file's bytes, in base64.")
    type: Text | None = _key("Its media type. By default, what its name suggests.")


class NextHeader(_Part):
    header: Text = Field(description="The header that holds the next page's URL, or a cursor for ${cursor}.")


_MAPPING_OR_VALUE = Discriminator(lambda value: "a mapping" if isinstance(value, dict) else "a value")
_OnePart = Annotated[
    Annotated[File, Tag("a mapping")] | Annotated[Scalar, Tag("a value")],
    _MAPPING_OR_VALUE,
]
FormPart = Annotated[
    Annotated[File, Tag("a mapping")]
    | Annotated[list[_OnePart], Tag("a list")]
    | Annotated[Scalar, Tag("a value")],
    Discriminator(_shape),
]
Next = Annotated[
    Annotated[NextHeader, Tag("a mapping")] | Annotated[Text, Tag("a value")],
    _MAPPING_OR_VALUE,
]


def _plain(value: Any) -> Any:
    if isinstance(value, _Part):
        return {name: child for name, child in value if child is not None}
    if isinstance(value, dict):
        return {name: _plain(child) for name, child in value.items()}
    return [_plain(child) for child in value] if isinstance(value, list) else value


class Step(_Part):
    """One HTTP request, MCP call or command."""

    action: Id | None = _key("The action that this step performs. A pass credits it.")
    tool: Text | None = _key("A [tools.NAME] table of type http or mcp.")
    get: str | None = _key("A path under the tool's URL.")
    head: str | None = _key("A path under the tool's URL.")
    post: str | None = _key("A path under the tool's URL.")
    put: str | None = _key("A path under the tool's URL.")
    patch: str | None = _key("A path under the tool's URL.")
    delete: str | None = _key("A path under the tool's URL.")
    line: Text | None = _key("Any other method and its path, such as PROPFIND /files.", alias="request")
    query: dict[str, Parameter] | None = _key("Query parameters. A list repeats its name.")
    headers: dict[str, Scalar] | None = _key("Headers, added to the tool's.")
    json_body: Json = _key("A JSON body.", alias="json")
    form: Annotated[dict[str, Parameter] | None, BeforeValidator(by_value)] = _key("A URL-encoded body.")
    body: RawText = _key("A body of raw text.")
    multipart: dict[str, FormPart] | None = _key("A multipart body: fields and files.", min_length=1)
    call: Text | None = _key("The name of one of the MCP server's tools.")
    arguments: Json = _key("The MCP tool's arguments.", alias="with")
    run: Annotated[list[Scalar], BeforeValidator(by_value)] | None = _key(
        "A program and its arguments. No shell reads them.", min_length=1
    )
    env: Annotated[dict[str, Scalar] | None, BeforeValidator(by_value)] = _key(
        "The command's environment, beyond the few variables that it gets."
    )
    status: Statuses | None = _key("The HTTP statuses or exit codes to accept. By default 2xx, or 0.")
    missing: Statuses | None = _key("In find: the status or exit code that means there is no such item.")
    expect: Json = _key("What the reply must contain.")
    assertions: Assertions | None = _key("JMESPath that must be true of the reply.", alias="assert")
    capture: dict[str, Text] | None = _key("Variables for later steps, each a JMESPath expression.")
    capture_headers: dict[str, Text] | None = _key("Variables for later steps, each a header's name.")
    capture_cookies: dict[str, Text] | None = _key("Variables for later steps, each a cookie's name.")
    each: Text | None = _key("JMESPath to the reply's list of items.")
    where: Json = _key("What an item must contain to be this run's.")
    next: Next | None = _key("JMESPath to the next page's URL, or to a cursor for ${cursor}; or a header.")
    within: Patience | None = _key("How long to keep looking, such as 30s.")
    makes: Text | None = _key(
        "In exercise: which of `items` this step creates, or `nothing` if it leaves nothing of its own."
    )

    @cached_property
    def written(self) -> dict[str, Any]:
        """Its keys as the file spells them."""
        fields = Step.model_fields
        return {
            fields[name].alias or name: _plain(value) if name in ("multipart", "next") else value
            for name in fields
            if (value := getattr(self, name)) is not None
        }

    @cached_property
    def kinds(self) -> list[str]:
        """The keys that say what it does. A valid step has one."""
        return [key for key in (*HTTP_KINDS, "call", "run") if key in self.written]

    @property
    def kind(self) -> str:
        return self.kinds[0]

    @property
    def method(self) -> str | None:
        """None for an MCP call or a command."""
        if self.line:
            return self.line.strip().partition(" ")[0].upper()
        return self.kind.upper() if self.kinds and self.kind in VERBS else None

    @property
    def path(self) -> str | None:
        if self.line:
            return self.line.strip().partition(" ")[2].strip()
        return self.written[self.kind] if self.method else None

    @property
    def only_reads(self) -> bool:
        return self.method in READS

    @cached_property
    def request(self) -> dict[str, Any]:
        """The part that is sent."""
        return {key: value for key, value in self.written.items() if key in _SENT}

    @property
    def sent(self) -> dict[str, Any]:
        """The request, and where to."""
        return {**self.request, "tool": self.tool}

    @property
    def captures(self) -> list[str]:
        """The names that it gives to later steps."""
        return [*(self.capture or ()), *(self.capture_headers or ()), *(self.capture_cookies or ())]


Steps = Annotated[
    Annotated[Step, Tag("one step")]
    | Annotated[list[Step], Field(min_length=1, max_length=MAX_STEPS), Tag("many steps")],
    Discriminator(lambda value: "many steps" if isinstance(value, list) else "one step"),
]
Placed = Iterator[tuple[str, Location, Step]]


class Removal(_Part):
    """How one kind of item is found and removed."""

    find: Steps | None = _key("Lists what this run made, from the tag alone.")
    cleanup: Steps | None = _key("Removes one item that find matched.")
    absent: Steps | None = _key("A further proof that the item is gone.")

    def steps(self, phase: str) -> list[Step]:
        steps = getattr(self, phase)
        return [steps] if isinstance(steps, Step) else list(steps or ())

    def own_steps(self, phase: str, home: Location = ()) -> Placed:
        for index, step in enumerate(self.steps(phase)):
            yield phase, (*home, phase) if getattr(self, phase) is step else (*home, phase, index), step


class Definition(Removal):
    """A scenario. With only `actions`, it is a declaration that nothing implements yet."""

    summary: str = Field("", description="What a pass proves, in a line.")
    actions: list[Id] | None = _key("The actions of a scenario that has no steps yet.", min_length=1)
    read_only: Annotated[bool, BeforeValidator(converted)] = Field(
        False, description="It changes nothing, and so has no find or cleanup."
    )
    vars: Vars | None = _key("Defaults for ${var:NAME}. The config's `vars` win.")
    login: Steps | None = _key(
        "Signs in, on each new connection. Its cookies and captures reach every phase."
    )
    locate: Steps | None = _key("Captures which account the tool is signed in to.")
    exercise: Steps | None = _key("Makes the tagged change, once.")
    verify: Steps | None = _key("Reads the change on a fresh connection.")
    items: dict[str, Removal] | None = _key(
        "Each kind of thing that the exercise makes, in that order. They are removed last to first.",
        min_length=1,
        max_length=MAX_STEPS,
    )

    @property
    def kinds(self) -> dict[str, Removal]:
        """The kinds of item by name. Plain `find`, `cleanup` and `absent` are one kind, without a name."""
        return self.items or {"": self}

    def placed(self, *phases: str) -> Placed:
        """The steps of these phases, or of all, each with its phase and its place in the scenario."""
        for phase in phases or PHASES:
            yield from self.own_steps(phase)
        for name, removal in (self.items or {}).items():
            for phase in REMOVAL_PHASES:
                if phase in (phases or PHASES):
                    yield from removal.own_steps(phase, ("items", name))

    @property
    def is_declaration(self) -> bool:
        return bool(self.actions) and not any(self.placed())

    @property
    def action_ids(self) -> tuple[str, ...]:
        performed = (step.action for _, _, step in self.placed() if step.action)
        return tuple(dict.fromkeys([*(self.actions or ()), *performed]))


class ScenarioFile(_Part):
    """Canarium scenarios."""

    model_config = ConfigDict(
        json_schema_extra={"patternProperties": {"^x-": {"description": "Ignored: a home for anchors."}}}
    )

    schema_version: Annotated[Literal[1], BeforeValidator(typed)]
    vars: Vars | None = _key("Defaults for ${var:NAME} in every scenario of this file.")
    scenarios: dict[str, Definition] = Field(min_length=1, description="Each scenario, by its ID.")

    @model_validator(mode="before")
    @classmethod
    def _drop_extensions(cls, document: object) -> object:
        if isinstance(document, dict):
            return {key: value for key, value in document.items() if not str(key).startswith("x-")}
        return document
