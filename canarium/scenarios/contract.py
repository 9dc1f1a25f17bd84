"""The contract that every scenario meets."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

from canarium.actions.descriptors import HostActionDescriptor
from canarium.config.document import Config
from canarium.config.settings import Settings
from canarium.digests import digest
from canarium.evidence.leftovers import Leftover
from canarium.evidence.verdicts import EvidenceKind
from canarium.scenarios.finding import Finder
from canarium.scenarios.run import Run
from canarium.scenarios.target import Target as Target
from canarium.scenarios.target import public_address as public_address


class Scenario(Finder):
    """Make a tagged change, see it independently, and say how to find and remove it.

    One instance exercises and verifies. Each cleanup attempt gets a new one, perhaps in another process days
    later, so it can rely only on `run.tag`, `run.target` and `run.recall`.
    """

    id: ClassVar[str]
    summary: ClassVar[str] = ""
    action_ids: ClassVar[tuple[str, ...]] = ()
    """What a pass proves. Each must really be performed in that run."""
    also_calls: ClassVar[tuple[str, ...]] = ()
    """Descriptors that it may call besides, without claiming them."""
    read_only: ClassVar[bool] = False
    is_declaration: ClassVar[bool] = False
    """It only names its actions. Runs are `not_established` until a scenario with this ID implements it."""
    evidence_kind: ClassVar[EvidenceKind] = EvidenceKind.OPERATIONAL
    settings_model: ClassVar[type[Settings]] = Settings
    """Its keys in `[canary]`, which its own table can override."""
    tool_key: ClassVar[str | None] = None
    """A setting that names its tool, besides the usual `tool`."""
    revision: ClassVar[str] = ""
    """Whatever defines it outside its source file and the config, for the config revision."""

    def __init__(self, settings: Any, config: Config) -> None:
        self.settings = settings
        self.config = config

    def problems(self) -> Iterable[tuple[str, str]]:
        """Offline checks of its settings against the rest of the config, as (key, message)."""
        return ()

    def warnings(self) -> Iterable[str]:
        """Lines for `canarium check` on what looks wrong, but does not stop it from running."""
        return ()

    def locate(self, run: Run) -> Target:
        """Ask where writes would go. Cleanup goes ahead only where this answers as it did for the exercise."""
        return run.configured_target()

    def bookmark(self, run: Run) -> str:
        """For a timeline that cannot be searched: where it ends before this run. `find` gets it as `run.bookmark`."""
        return ""

    def exercise(self, run: Run) -> None:
        """Make the change. Called once."""
        raise NotImplementedError

    def verify(self, run: Run) -> None:
        """Read the effect and match its content, or raise `VerificationFailed`."""
        raise NotImplementedError

    def finders(self) -> Mapping[str, Finder]:
        """For an exercise that makes several kinds of item: each kind's finder, in the order of their making."""
        return {"": self} if type(self).find is not Finder.find else {}

    def cleanup(self, run: Run) -> None:
        """Remove the run's items and prove them gone.

        An override calls `run.saw` for each item, deletes it, and returns only after a read has shown it gone.
        """
        run.state.remove_items(run)

    @property
    def knows_its_account(self) -> bool:
        """Whether `locate` asks the service. If not, other credentials may mean another account."""
        return type(self).locate is not Scenario.locate

    @property
    def signs_in_unseen(self) -> bool:
        """Whether it works through a program that keeps its own credentials, and so may change account unnoticed."""
        return False

    def search_digest(self, run: Run) -> str:
        return "fixed" if self.knows_its_account else digest(repr(self.settings))

    def exercise_digest(self, run: Run) -> str:
        """Changes when the exercise may start to write somewhere else."""
        return self.search_digest(run)

    def credentials(self, run: Run) -> Iterable[str]:
        """The secrets that it signs in with, besides those of its tools."""
        return ()

    def unlisted(self, leftover: Leftover) -> Mapping[str, str]:
        """The names of the run's writes that may have made something which `find` does not list, each by a key."""
        trails = leftover.kinds.values()
        several = (trail for trail in trails if sum(trail.writers.values()) > 1)
        short = [
            name for trail in several if trail.items_found < trail.acknowledged for name in trail.writers
        ]
        writers = {name: count for trail in trails for name, count in trail.writers.items()}
        return {json.dumps(writers): " or ".join(short)} if short else {}

    def items_due(self, key: str, descriptors: Mapping[str, HostActionDescriptor]) -> Counter[str] | None:
        """For a key of `unlisted`: how many items of each kind the searches must show, to account for that run.

        Empty if those writes are now said to leave nothing. None if the scenario does not tell.
        """
        writers, kinds, due = json.loads(key), tuple(self.finders()) or ("",), Counter[str]()
        if not descriptors.keys() >= writers.keys():
            return None
        for writer in (descriptors[name] for name in writers if descriptors[name].creates):
            due[writer.makes if writer.makes in kinds else kinds[0]] += writers[writer.id]
        return due if due.total() > 1 else Counter()

    @classmethod
    def descriptor_ids(cls) -> tuple[str, ...]:
        """Everything that it may pass to `run.call`."""
        return (*cls.action_ids, *cls.also_calls)

    @classmethod
    def definition_problems(cls) -> list[str]:
        def lacks(name: str) -> bool:
            return getattr(cls, name) is getattr(Scenario, name)

        has_own_way = cls.read_only or not lacks("cleanup") or not lacks("finders")
        needed = ("exercise", "verify", *(() if has_own_way else ("find", "remove")))
        return [f"it has no {name}()." for name in needed if lacks(name)]
