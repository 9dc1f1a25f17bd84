"""The `Scenario` that runs a definition's steps."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property, partial
from typing import Any, ClassVar

from canarium.actions.descriptors import HostActionDescriptor
from canarium.config.document import Bindings
from canarium.config.settings import ToolSettings
from canarium.config.yaml_file import YamlFile
from canarium.digests import digest
from canarium.errors import AuthenticationFailed, Misconfigured, PermissionDenied, UnexpectedReply
from canarium.evidence.leftovers import Leftover
from canarium.scenario_files.accounting import due_kinds, key_of, listed_kinds, unaccounted
from canarium.scenario_files.exchanges import Exchange
from canarium.scenario_files.finder import StepFinder
from canarium.scenario_files.fingerprints import credentials_of, public_digest
from canarium.scenario_files.format import Definition
from canarium.scenario_files.given import configured
from canarium.scenario_files.kinds import Kind
from canarium.scenario_files.reading_back import reader_of
from canarium.scenario_files.replies import scalars, shown
from canarium.scenario_files.steps import BoundStep
from canarium.scenario_files.strays import Stray, require_gone
from canarium.scenario_files.subjects import kind_read_by_name
from canarium.scenario_files.templates import Values, texts, variables
from canarium.scenario_files.writes import CREDENTIAL, is_credential, made_ids, outline
from canarium.scenarios.contract import Scenario, Target, public_address
from canarium.scenarios.forms import holds_tag
from canarium.scenarios.run import Run

_UNLISTED = "unlisted "
_COOKIE_LOST = (
    "The service refused it or gave an unexpected reply. A step with `within` lacks the cookies that earlier "
    "steps got, so if one of those signs in, move it to `login`."
)


class StepScenario(Scenario):
    definition: ClassVar[Definition]
    steps: ClassVar[tuple[BoundStep, ...]]
    calls: ClassVar[tuple[str, ...]]
    """The descriptors of its steps, and of the reads that Canarium adds."""
    previews: ClassVar[Mapping[str, BoundStep]]
    """For each kind of item that has one, a read of the address that cleanup deletes."""
    strays: ClassVar[tuple[Stray, ...]]
    file: ClassVar[YamlFile]
    kinds: ClassVar[list[Kind] | None] = None
    settings_model = Bindings

    @classmethod
    def descriptor_ids(cls) -> tuple[str, ...]:
        return cls.calls

    def unlisted(self, leftover: Leftover) -> Mapping[str, str]:
        notes = leftover.notes.items()
        return {key.removeprefix(_UNLISTED): name for key, name in notes if key.startswith(_UNLISTED)}

    def items_due(self, key: str, descriptors: Mapping[str, HostActionDescriptor]) -> Counter[str] | None:
        steps = list(zip(self.definition.steps("exercise"), due_kinds(self.definition), strict=True))
        if (own := {kinds for step, kinds in steps if key_of(step) == key}) == {()}:
            return Counter()
        # Which of the steps is the unlisted one may have been a wrong guess, so all must be accounted for.
        if not own or any(kinds is None for _, kinds in steps):
            return None
        return Counter(kind for _, kinds in steps for kind in kinds or ())

    def problems(self) -> Iterable[tuple[str, str]]:
        unset = []
        for (_, place, step), bound in zip(self.definition.placed(), self.steps, strict=True):
            for location, text in texts(step.written, ("scenarios", self.id, *place)):
                for name in variables(text):
                    try:
                        configured([name], self.config, self.settings.vars, bound.defaults, tag="")
                    except Misconfigured as error:
                        unset.append((location, error.hint))
        if unset:
            raise self.file.error(unset)
        return ()

    def warnings(self) -> Iterable[str]:
        found = [(("scenarios", self.id, *place), text) for place, text in unaccounted(self.definition)]
        return self.file.error(found).problems if found else ()

    def locate(self, run: Run) -> Target:
        self.values: Values = {"tag": run.tag}
        for bound in self._phase("locate"):
            self.values = bound.perform(run, self.values)
        self._located.update(self.values)
        account = [shown(self.values[name]) for name in self._account_names]
        tools = self._tools("exercise") or self._tools("find")
        users = [str(tool["username"]) for tool in tools if "username" in tool]
        addresses = [public_address(str(tool["url"])) for tool in tools if "url" in tool]
        return Target(" ".join([digest(*account)] if account else users), " ".join(addresses))

    def exercise(self, run: Run) -> None:
        made: set[str] = set()
        for bound, kinds in zip(self._phase("exercise"), listed_kinds(self.definition), strict=True):
            if kinds is None or made.intersection(kinds):  # Its `find` has yet to show both.
                run.remember(_UNLISTED + key_of(bound.step), bound.name)
            made.update(kinds or ())
            writer = next(
                (stray for stray in self.strays if stray.write is bound and not stray.is_waived), bound
            )
            self.values = writer.perform(run, self.values)
            for finder in self.finders().values():
                finder.note_created(run, self.values)

    def verify(self, run: Run) -> None:
        replies: dict[str, tuple[BoundStep, Exchange]] = {}

        def hear(bound: BoundStep, exchange: Exchange) -> None:
            replies[bound.name] = bound, exchange
            for stray in self.strays:
                stray.note_verified(run, bound, exchange.data)

        has_passed = False
        try:
            for bound in self._phase("verify"):
                attempt = partial(bound.perform, run, self.values, partial(hear, bound))
                self.values = (
                    run.eventually(attempt, within=bound.step.within) if bound.step.within else attempt()
                )
            has_passed = True
        except (AuthenticationFailed, PermissionDenied, UnexpectedReply) as error:
            earlier = [(other, reply) for other, reply in replies.values() if other is not bound]
            if bound.step.within and any(
                reply.cookies and not other.step.only_reads for other, reply in earlier
            ):
                error.hint = f"Step {bound.name}: {_COOKIE_LOST}"
            raise
        finally:
            for name, finder in self.finders().items():
                showing = [r for r in replies.values() if has_passed or name in self._kinds_shown(run, *r)]
                if showing:
                    finder.note_sighted(run, self.values, showing)

    def cleanup(self, run: Run) -> None:
        values = {**self._located, "tag": run.tag}
        for stray in self.strays:
            stray.look_before(run, values)
        super().cleanup(run)
        require_gone(run, self.strays, values)

    def finders(self) -> Mapping[str, StepFinder]:
        return self._finders

    @property
    def knows_its_account(self) -> bool:
        return bool(self._account_names)

    @property
    def signs_in_unseen(self) -> bool:
        return not (self.knows_its_account or any("url" in tool for tool in self._tools("find")))

    def exercise_digest(self, run: Run) -> str:
        return public_digest(run, self._phase("exercise"), self._tools("exercise"), only_sent=True)

    def credentials(self, run: Run) -> Iterable[str]:
        return credentials_of(run, [*self._phase("login"), *self._phase("find")])

    @cached_property
    def _located(self) -> dict[str, Any]:
        return {}

    @cached_property
    def _finders(self) -> dict[str, StepFinder]:
        if self.kinds is None:  # Worked out once for the class, and only if it runs.
            type(self).kinds = [] if self.read_only else _kinds(type(self))
        return {kind.name: StepFinder(kind, self._located, self._tools("find")) for kind in self.kinds or ()}

    @cached_property
    def _account_names(self) -> list[str]:
        # A token that `locate` signs in for is new each time, and says nothing of whose it is.
        names = {name for bound in self._phase("locate") for name in bound.step.captures}
        headers = [header for bound in self.steps for header in (bound.step.headers or {}).items()]
        names -= variables([value for name, value in headers if CREDENTIAL.search(name)])
        steps = [bound.step for bound in self.steps]
        sent = [value for step in steps for key, value in step.request.items() if key != step.kind]
        sent += [(step.path or "").partition("?")[2] for step in steps]
        return sorted(names - {name for name in variables(sent) if is_credential(name)})

    def _kinds_shown(self, run: Run, bound: BoundStep, exchange: Exchange) -> Iterator[str]:
        """The kinds of item that a reply shows to exist, though it may not be what verify expects."""
        used, tag = variables(bound.step.request), run.tag
        kinds = [finder.kind for finder in self.finders().values()]
        values = {shown(value) for value in scalars(exchange.data)}
        for kind in kinds:
            # A service that drops, cuts or respells the tag still answers with the ID that it gave the item.
            ids = {shown(self.values[name]) for name in kind.ids & used if name in self.values}
            if any(tag not in value for value in ids & values):
                yield kind.name
        # A reply may merely quote the question, unless the tag is inside one of its lists.
        has_tag = holds_tag(shown(_listed(exchange.data) if "tag" in used else exchange.data), tag)
        readers = [kind for kind in kinds if kind.reader and kind.reader.bound is bound]
        if has_tag and (readers or len(kinds) == 1):
            yield (readers or kinds)[-1].name

    def _phase(self, phase: str) -> list[BoundStep]:
        return [bound for bound in self.steps if bound.phase == phase]

    def _tools(self, phase: str) -> list[dict[str, object]]:
        names = {bound.step.tool for bound in self._phase(phase) if bound.step.tool}
        tables = [self.config.tools[self.settings.tools.get(name, name)] for name in sorted(names)]
        return [{k: v for k, v in table.items() if k not in ToolSettings.model_fields} for table in tables]


def _kinds(scenario: type[StepScenario]) -> list[Kind]:
    ids, kinds = made_ids(scenario.definition), []
    verify = [bound for bound in scenario.steps if bound.phase == "verify"]
    asked_by = variables([bound.step.request for bound in verify])
    captures = {n for _, _, step in scenario.definition.placed("exercise", "verify") for n in step.captures}
    named = [(bound, kind_read_by_name(bound.step, scenario.definition)) for bound in verify]
    for name in scenario.definition.kinds:
        find, cleanup, absent = (
            [bound for bound in scenario.steps if (bound.phase, bound.kind) == (phase, name)]
            for phase in ("find", "cleanup", "absent")
        )
        own = {capture for capture, kind in ids.items() if kind == name}
        preview = scenario.previews.get(name)
        has_preview = preview is not None and outline(preview.step) != outline(find[-1].step)
        by_name = [bound for bound, kind in named if kind == name and not has_preview]
        reader = reader_of(verify, own, set(ids), captures, find[-1].step, cleanup[-1], by_name)
        kinds.append(
            Kind(name, find, cleanup, absent, frozenset(own), frozenset(own & asked_by), reader, preview)
        )
    return kinds


def _listed(data: Any) -> list[Any]:
    if isinstance(data, dict):
        return [entry for child in data.values() for entry in _listed(child)]
    return data if isinstance(data, list) else []
