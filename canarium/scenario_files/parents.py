"""Searching under a parent that is no longer listed, since its children may outlive it."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from canarium.errors import ActionError, LeaseLost, TimedOut
from canarium.scenario_files.addresses import Answer
from canarium.scenario_files.identity import is_keepable
from canarium.scenario_files.kinds import Kind
from canarium.scenario_files.replies import shown
from canarium.scenario_files.templates import Values
from canarium.scenario_files.writes import is_credential
from canarium.scenarios.forms import NOT_FOUND, result_form
from canarium.scenarios.run import Run

_MAX_PARENTS = 20


@dataclass
class Parents:
    """One look's. The leftover notes the captures with which the last step of `find` has been sent."""

    kind: Kind
    run: Run
    reached: list[Values] = field(default_factory=list)
    is_cut_off: bool = True

    def reach(self, values: Values) -> None:
        """The last step is about to be sent with these."""
        self.is_cut_off = False
        if not (names := self.kind.parent_ids):
            return
        self.reached.append(ids := {name: values[name] for name in sorted(names)})
        if ids not in (known := self._known) and is_keepable(ids) and not any(map(is_credential, ids)):
            self.run.remember(self._key, json.dumps([*known, ids][:_MAX_PARENTS]))

    def orphans(self, values: Values) -> Iterator[tuple[Any, Values]]:
        """What the last step matches under the parents that this look did not come to."""
        answers = [(ids, self._ask({**values, **ids})) for ids in self._known if ids not in self.reached]
        if answers:
            self.is_cut_off = any(found is None for _, found in answers)
        for _, found in answers:
            yield from found or ()

    def _ask(self, values: Values) -> Sequence[tuple[Any, Values]] | None:
        """None if the answer proves nothing. It has no form to keep to, since no first look got this far."""
        try:
            pages = list(self.kind.find[-1].pages(self.run, values))
        except (LeaseLost, TimedOut):
            raise
        except ActionError as error:
            self.run.state.log.excuse()
            answer = Answer(error=error)
            return [] if answer.may_deny and not answer.failure else None
        if any(result_form(page.data).alarms and not NOT_FOUND.search(shown(page.data)) for page in pages):
            return None
        return [(item.data, {**values, **item.captured}) for page in pages for item in page.items]

    @property
    def _key(self) -> str:
        return f"parents {self.kind.name}"

    @property
    def _known(self) -> list[Values]:
        noted = json.loads(self.run.recall(self._key) or "[]")
        return [ids for ids in noted if ids.keys() == self.kind.parent_ids]
