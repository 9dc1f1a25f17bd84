"""From scenario files to action specs, a descriptor for each step, and `Scenario` classes."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import cast

from canarium.actions.descriptors import Access, HostActionDescriptor
from canarium.actions.specs import ActionSpec, EvidenceRequirement, ImpliedActionSpec
from canarium.config.document import Config
from canarium.config.yaml_file import YamlFile
from canarium.digests import digest
from canarium.errors import ConfigError
from canarium.scenario_files.checks import scenario_problems
from canarium.scenario_files.format import Definition, ScenarioFile, Step
from canarium.scenario_files.handlers import StepArguments, handle
from canarium.scenario_files.previews import preview_of
from canarium.scenario_files.scenario import StepScenario
from canarium.scenario_files.step_checks import Problems
from canarium.scenario_files.steps import BoundStep
from canarium.scenario_files.strays import strays_of
from canarium.scenario_files.templates import Values
from canarium.scenario_files.variable_checks import default_problems
from canarium.scenario_files.writes import kinds_made
from canarium.scenarios.contract import Scenario

_TOOL_TYPES = {"call": ("mcp",), "run": ()}
_KEY_IN_QUERY = re.compile(r"(?i)([?&][^=&]*(?:key|token|secret|pass|sig|auth)[^=&]*=)(?!\$\{)[^&]*")


@dataclass
class Contributions:
    specs: dict[str, ActionSpec] = field(default_factory=dict)
    descriptors: list[HostActionDescriptor] = field(default_factory=list)
    scenarios: list[type[Scenario]] = field(default_factory=list)


@dataclass(frozen=True)
class _Same:
    """Equal only for the very same `Config`: a reloaded one must read the files again."""

    config: Config = field(compare=False)
    identity: int


def contributions(config: Config) -> Contributions:
    """Read once for the three hooks, which therefore also agree if a file is saved between them."""
    return _contributions(_Same(config, id(config)))


@lru_cache(maxsize=8)
def _contributions(same: _Same) -> Contributions:
    return load_files(same.config, same.config.canary.scenario_files)


def load_files(config: Config | None, paths: Iterable[Path]) -> Contributions:
    """Without a config, the scenarios can be listed but not run."""
    loader, problems = _Loader(cast(Config, config)), list[str]()
    for path in {path.resolve(): path for path in paths}.values():
        try:
            loader.read(path)
        except ConfigError as error:
            problems += error.problems
    if problems:
        raise ConfigError(*problems)
    return loader.found


class _Loader:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.found = Contributions()
        self._homes: dict[str, str] = {}

    def read(self, path: Path) -> None:
        file = YamlFile(path, keep_spelling=True)
        document = file.parse(ScenarioFile)
        problems = [*default_problems(document.vars)] + [
            (("scenarios", scenario_id, *location), message)
            for scenario_id, definition in document.scenarios.items()
            for location, message in self._add(file, scenario_id, definition, document.vars or {})
        ]
        if problems:
            raise file.error(problems)

    def _add(self, file: YamlFile, scenario_id: str, definition: Definition, shared: Values) -> Problems:
        if (home := self._homes.setdefault(scenario_id, file.name)) != file.name:
            yield (), f"this scenario already belongs to {home}; rename or remove one."
        elif problems := list(scenario_problems(scenario_id, definition)):
            yield from problems
        else:
            owner = Path(file.name).name
            summary = definition.summary or f"An action that {scenario_id} proves."
            requirement = EvidenceRequirement.HERMETIC_AND_AGENTIC
            for action_id in definition.action_ids:
                spec = ImpliedActionSpec(action_id, owner, summary, requirement, scenario_id)
                self.found.specs.setdefault(action_id, spec)
            self.found.scenarios.append(self._implement(file, scenario_id, definition, shared))

    def _implement(
        self, file: YamlFile, scenario_id: str, definition: Definition, shared: Values
    ) -> type[Scenario]:
        defaults = {**shared, **(definition.vars or {})}
        steps = tuple(_bind(scenario_id, definition, defaults))
        exercise = (bound.descriptor_id for bound in steps if bound.phase == "exercise")
        made = dict(zip(exercise, kinds_made(definition), strict=True))
        previews = {bound.kind: bound for bound in _previews(definition, steps)}
        strays = tuple(strays_of(definition, steps))
        calls = (*steps, *previews.values(), *(read for stray in strays for read in stray.own_reads))
        for bound in calls:
            step = bound.step
            writes = not definition.read_only and bound.phase in ("exercise", "cleanup")
            self.found.descriptors.append(
                HostActionDescriptor(
                    id=bound.descriptor_id,
                    summary=f"Step {bound.name} of {scenario_id}.",
                    handler=partial(handle, self.config, bound, writes),
                    access=Access.WRITE if writes else Access.READ,
                    arguments=StepArguments,
                    action_ids=(step.action,) if step.action else (),
                    tool_types=_TOOL_TYPES.get(step.kind, ("http",)),
                    tool=step.tool,
                    creates=made.get(bound.descriptor_id) is not None,
                    makes=made.get(bound.descriptor_id) or "",
                    request=_as_written(step),
                )
            )
        written: list[object] = [definition.read_only, *([bound.name, bound.step.written] for bound in steps)]
        written += [defaults] if defaults else []
        members = {
            "id": scenario_id,
            "summary": definition.summary,
            "action_ids": definition.action_ids,
            "read_only": definition.read_only,
            "is_declaration": definition.is_declaration,
            "revision": digest(json.dumps(written, sort_keys=True)),
            "definition": definition,
            "steps": steps,
            "calls": tuple(bound.descriptor_id for bound in calls),
            "previews": previews,
            "strays": strays,
            "file": file,
        }
        return type(StepScenario.__name__, (StepScenario,), members)


def _bind(scenario_id: str, definition: Definition, defaults: Values) -> Iterator[BoundStep]:
    login: list[BoundStep] = []
    for phase, place, step in definition.placed():
        bound = BoundStep(
            descriptor_id=".".join(map(str, [scenario_id, *place])),
            name="".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in place)[1:],
            phase=phase,
            step=step,
            kind=str(place[1]) if place[0] == "items" else "",
            defaults=defaults,
            login=() if phase == "login" else tuple(login),
        )
        login += [bound] if phase == "login" else []
        yield bound


def _previews(definition: Definition, steps: Sequence[BoundStep]) -> Iterator[BoundStep]:
    cleanups = {bound.kind: bound for bound in reversed(steps) if bound.phase == "cleanup"}
    for kind, bound in cleanups.items():
        if step := preview_of(definition.kinds[kind]):
            descriptor_id, name = f"{bound.descriptor_id}.preview", f"{bound.name}.preview"
            yield replace(bound, descriptor_id=descriptor_id, name=name, phase="preview", step=step)


def _as_written(step: Step) -> str:
    """It is stored, so it leaves out the places where people write keys."""
    if step.method:
        return _KEY_IN_QUERY.sub(r"\1***", f"{step.method} {step.path or '/'}")
    return f"call {step.call}" if step.call else f"run {(step.run or [''])[0]}"
