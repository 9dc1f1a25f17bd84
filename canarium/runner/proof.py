"""Proof of absence, for every kind of scenario.

look: nothing  →  create  →  look: the item  →  delete  →  look: nothing, as at first
"""

import hashlib
import secrets
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import dropwhile

from cachetools.func import lru_cache

from canarium.actions.proposals import Caller
from canarium.clients.deadline import Deadline
from canarium.config.settings import secrets_in
from canarium.errors import (
    ActionError,
    AuthenticationFailed,
    InvalidArguments,
    LeaseLost,
    NotProvenGone,
    PermissionDenied,
    ProviderError,
    RateLimited,
    TargetChanged,
    TimedOut,
    Unreachable,
)
from canarium.evidence.trails import ClosedTag, Control, Removal, Searches
from canarium.evidence.verdicts import EvidenceKind, Phase
from canarium.runner import closing
from canarium.runner.assembly import Assembly
from canarium.runner.closing import EmptyLook
from canarium.runner.failures import as_failure
from canarium.runner.own_cleanup import judge_cleanup
from canarium.runner.plans import Plan
from canarium.runner.progress import Progress
from canarium.runner.removal import Pausing, Remover
from canarium.runner.search import Look, look
from canarium.runner.verbose import show_masked
from canarium.scenarios.contract import Scenario, Target
from canarium.scenarios.finding import Finder
from canarium.scenarios.forms import FORBIDDEN, HOLLOW, MAX_MARKS, VOID, marks_of_a_control
from canarium.scenarios.ledger import Ledger
from canarium.scenarios.run import Run, RunState

_RETURNED_FALSE = "The scenario's cleanup returned False."
_OTHER_KINDS = (
    "The scenario does not find every kind of item that this run made. "
    "Add the missing kind to it, or remove the item by hand and run `canarium leftovers forget`."
)


def new_tag() -> str:
    # These letters and hexadecimal digits are also legal in a Google event's ID.
    return f"cnr{secrets.token_hex(12)}"


def concerns_the_service(error: ActionError) -> bool:
    """Whether any other request would have failed too."""
    everywhere = Unreachable | TimedOut | RateLimited | AuthenticationFailed
    return isinstance(error, everywhere) or error.status in (502, 503, 504)


@dataclass(frozen=True)
class Unproven:
    """Why an attempt left the leftover open."""

    failure: ActionError
    may_pass: bool
    """Another attempt, soon, might get further."""
    is_outage: bool = False


class Proof:
    """The experiment on one leftover. A sweep makes one from the stored leftover alone."""

    def __init__(
        self,
        assembly: Assembly,
        plan: Plan,
        scenario: type[Scenario],
        ledger: Ledger,
        searches: Searches,
        progress: Progress,
        *,
        is_sweep: bool,
    ) -> None:
        self.assembly, self.plan, self.ledger, self.searches = assembly, plan, ledger, searches
        self.leftover = ledger.leftover
        self.credentials: str = ""
        self.cleared: list[ClosedTag] = []
        """Earlier runs of which the first look showed no twin. That counts once the search shows this run's item."""
        self._scenario_class, self._progress, self._is_sweep = scenario, progress, is_sweep
        ids = scenario.descriptor_ids()
        caller = Caller(
            profiles=(plan.profile,),
            preapproved=frozenset(ids if scenario.evidence_kind == EvidenceKind.OPERATIONAL else ()),
            tag=self.leftover.tag,
            stand_ins=plan.stand_ins,
            audit=ledger.calls.append,
        )
        self.state = RunState(
            ids, scenario.read_only, assembly.dispatcher, caller, plan.tool, plan.tools, ledger
        )
        self.state.vars, self.state.denials = plan.run_settings.vars, searches.denials
        self.state.show = (
            partial(show_masked, assembly, plan.scenario_id, progress) if progress.is_verbose else None
        )

    def new_scenario(self) -> Scenario:
        scenario = self._scenario_class(self.plan.settings, self.assembly.config)
        self.state.kinds = tuple(scenario.finders()) or ("",)
        self._scenario = scenario
        return scenario

    def look_first(self, run: Run, tag: str) -> dict[str, Look]:
        """See the searches work before anything is written. Returns the looks that showed items with `tag`."""
        looks = {kind: look(run, finder, tag) for kind, finder in self._scenario.finders().items()}
        for kind, finder in self._scenario.finders().items():
            looks[kind].require_no_error()
            trail = self.ledger.trail(kind)
            trail.first_search = finder.search_digest(run)
            # This answer will stand for "none" after the delete, so a new way of saying it must come twice.
            if (known := self._earlier_forms(kind, trail.first_search)) and not looks[kind].works(known):
                looks[kind] = look(run, finder, tag)
                looks[kind].require_no_error()
                looks[kind].require_not_blank(known)
            trail.forms = sorted({*trail.forms, *looks[kind].marks})[:MAX_MARKS]
        return {kind: seen for kind, seen in looks.items() if seen.found}

    def attempt(
        self, deadline: Deadline, budget: Deadline, pausing: Pausing = nullcontext
    ) -> Unproven | None:
        """Try once to close the leftover, and note on it why it stays open. The caller commits."""
        self._budget, self._empty, self._is_deleting = budget, dict[str, EmptyLook](), False
        self._pausing, self._has_searched = pausing, False
        self._is_last = deadline is budget
        unproven: Unproven | None
        try:
            with Run(self.state, Phase.CLEANUP, deadline) as run:
                self._clean_up(run)
            failure = self._why_open()
            unproven = Unproven(failure, may_pass=failure.hint == closing.BLIND) if failure else None
        except LeaseLost:
            raise
        except Exception as error:
            failure = as_failure(error, self.assembly, self.plan.scenario_id, self._progress)
            self.state.log.blame(Phase.CLEANUP, failure)
            cannot_look = not self._is_deleting and (failure.status or 0) >= 500
            is_outage = cannot_look or concerns_the_service(failure)
            unproven = Unproven(failure, not isinstance(failure, TargetChanged), is_outage)
            unproven = None if self._owes_nothing_despite(failure) else unproven
        if unproven:
            note_failure(self.ledger, unproven.failure)
        else:
            self.ledger.close(dict(self._unlisted()))
        return unproven

    def locate(self, run: Run) -> Target:
        """Learn where the scenario would write now, and as whom."""
        tools = (secret for name in self.plan.tools for secret in secrets_in(self.assembly.tools[name]))
        self.credentials = _fingerprint(*sorted({*tools, *self._scenario.credentials(run)}))
        self.state.target = self._scenario.locate(run)
        return self.state.target

    def _unlisted(self) -> Iterator[tuple[str, str]]:
        """But for those whose items the searches have shown after all."""
        found = Counter({kind: trail.items_found for kind, trail in self.leftover.kinds.items()})
        for key, name in self._scenario.unlisted(self.leftover).items():
            due = self._scenario.items_due(key, self.assembly.catalog.descriptors)
            if due is None or not due <= found:
                yield key, name

    def _clean_up(self, run: Run) -> None:
        scenario = self.new_scenario()
        if self.locate(run).digest != self.leftover.target_digest:
            raise TargetChanged
        self.state.remove_items = partial(self._remove_items, scenario.finders())
        began = self.ledger.now()
        try:
            if scenario.cleanup(run) is False:  # type: ignore[func-returns-value]
                raise NotProvenGone(_RETURNED_FALSE)
            if not self._has_searched:
                judge_cleanup(run, scenario, self.ledger.trail(""), is_sweep=self._is_sweep)
                self._empty[""] = self._empty_look(run, "", scenario, Look(began, [], []))
        finally:
            if run.items_told:
                self._note_control(run, "", scenario, Look(began, [], []))

    def _remove_items(self, finders: Mapping[str, Finder], run: Run) -> None:
        failures = []
        for kind, finder in reversed(list(finders.items())):
            if (trail := self.ledger.trail(kind)).is_proven_gone:
                continue
            remover = Remover(
                run,
                finder,
                trail,
                self._budget,
                self.plan.run_settings.cleanup_timeout if self._is_sweep else None,
                on_items=partial(self._note_control, run, kind, finder),
                require_working=partial(self._require_working, run, kind, finder),
                is_settled=self._is_settled,
                pausing=self._pausing,
            )
            try:
                seen = remover.empty()
                if self._is_settled and trail.writes and not (trail.found or trail.is_respelt):
                    trail.is_respelt = self._lists_capitals(run, kind, finder)
                self._empty[kind] = self._empty_look(run, kind, finder, seen, remover.is_confirmed)
            except LeaseLost:
                raise
            except ActionError as error:
                failures.append(error)
                self._is_deleting |= remover.is_deleting
                # A parent's delete may take this item along, and the next attempt would credit its own delete.
                # Or it may leave the item, and no way to find it.
                if (trail.found and not self._is_last) or (trail.owed and finder.is_cut_off):
                    break
        self._has_searched = bool(finders)
        self._why_open()  # Marks the kinds that are done, whose parent may now be gone.
        if failures:
            raise failures[0]

    def _lists_capitals(self, run: Run, kind: str, finder: Finder) -> bool:
        """An item that never showed may have been stored with its tag in upper case."""
        try:
            seen = look(run, finder, run.tag.upper())
        except Exception as error:
            if not _refuses_the_question(error):
                raise
            run.state.log.excuse()
            return False
        if not (seen.found or seen.refusal):
            self._require_working(run, kind, finder, seen)
        return bool(seen.found)

    def _note_control(self, run: Run, kind: str, finder: Finder, seen: Look) -> None:
        """The search has shown this run's item, so it works."""
        trail, search = self.ledger.trail(kind), finder.search_digest(run)
        none, had_no_first_look = set(trail.forms), search not in (trail.search, trail.first_search)
        # Unless an earlier run got it too, a hollow first look may have been a gateway's.
        is_doubtful = HOLLOW in none and HOLLOW not in self._earlier_forms(kind, search)
        lists_text = any(form.is_text and not form.is_barren for form in seen.forms)
        vouched = {VOID} if lists_text or not seen.forms else set()
        if seen.forms and (had_no_first_look or is_doubtful or VOID in none - vouched):
            unused = look(run, finder, new_tag())
            # If the search lists everything and ours is all there is, this cannot show how it says "none".
            is_telling = all(f.is_barren for f in unused.forms) or any(f.lists_strangers for f in seen.forms)
            if had_no_first_look or is_telling:
                none = unused.marks
            vouched |= unused.marks
        # An empty 200 is no JSON, so it stands for "none" only if it also comes while the search is seen to work.
        none = (none - {VOID}) | (vouched & {VOID})
        trail.search, trail.forms = search, sorted(marks_of_a_control(seen.forms, none))[:MAX_MARKS]
        self.leftover.credentials = self.credentials
        if not self._is_sweep and trail.items_found and not trail.unmatched:
            self.searches.recent[:] = [
                closed for closed in self.searches.recent if closed not in self.cleared
            ]
            self.searches.controls[kind] = Control(
                search=search,
                exercise=self.leftover.exercise_digest,
                credentials=self.credentials,
                target=self.leftover.target_digest,
                run_started_at=self.leftover.created_at,
                forms=trail.forms,
                items=trail.items_found,
            )

    def _require_working(self, run: Run, kind: str, finder: Finder, seen: Look) -> None:
        trail, search = self.ledger.trail(kind), finder.search_digest(run)
        known = trail.forms if search in (trail.search, trail.first_search) else []
        seen.require_working({*known, *self._earlier_forms(kind, search)})

    def _earlier_forms(self, kind: str, search: str) -> list[str]:
        """How this search answered when it last showed an item."""
        control = self.searches.controls.get(kind)
        return control.forms if control and control.search == search else []

    def _empty_look(
        self, run: Run, kind: str, finder: Finder, seen: Look, is_confirmed: bool = False
    ) -> EmptyLook:
        knows = self._scenario.knows_its_account
        search = finder.search_digest(run)
        is_later = self._is_sweep and self.leftover.attempts > 0
        is_unseen = self._scenario.signs_in_unseen or (not knows and run.target == Target())
        may_be_elsewhere = is_later and is_unseen and self.credentials == _fingerprint()
        is_cut_off = finder.is_cut_off and self._has_deleted_before(kind)
        return EmptyLook(
            seen.at,
            search,
            self.credentials,
            knows,
            seen.hides_tag,
            is_confirmed,
            may_be_elsewhere,
            is_cut_off,
        )

    def _has_deleted_before(self, kind: str) -> bool:
        """An item of a kind that is made earlier, or that the scenario no longer has."""
        later = set(dropwhile(kind.__ne__, self.state.kinds))
        earlier = (trail for name, trail in self.leftover.kinds.items() if name not in later)
        return any(found.removal is not Removal.NONE for trail in earlier for found in trail.found.values())

    def _why_open(self) -> ActionError | None:
        reasons, kinds = [], self.leftover.kinds
        for kind, seen in self._empty.items():
            trail, control = self.ledger.trail(kind), self.searches.controls.get(kind)
            reason = closing.why_open(self.leftover, trail, seen, control, self.plan.run_settings.settle)
            trail.is_proven_gone = reason is None
            trail.is_emptied = reason is None or reason.hint in closing.ONLY_UNSEEN
            reasons.append(reason)
        # The scenario's kinds have been edited, so all that is left to go by is how much was found.
        if former := [trail for kind, trail in kinds.items() if kind not in self.state.kinds]:
            current = [kinds[kind] for kind in self.state.kinds if kind in kinds]
            taken_over = sum(trail.items_found for trail in current if not trail.writes)
            if taken_over < sum(t.owed for t in former if not t.is_proven_gone):
                return TargetChanged(_OTHER_KINDS)
            if any(trail.items_found for trail in current):
                return (
                    None if all(r is None or r.hint == closing.BLIND for r in reasons) else _gravest(reasons)
                )
        return _gravest(reasons)

    def _owes_nothing_despite(self, failure: ActionError) -> bool:
        if isinstance(failure, AuthenticationFailed | PermissionDenied):
            # Credentials that passed the first look may have expired just after the write was stored, so
            # there is `settle` in which to renew them.
            trails = self.leftover.kinds.values()
            could_look = any(
                trail.first_search and FORBIDDEN.marks.isdisjoint(trail.forms) for trail in trails
            )
            is_same = self.leftover.credentials == self.credentials
            is_lasting = self._is_settled and self.leftover.error_class == failure.error_class
            return closing.was_only_refused(self.leftover) and is_same and (is_lasting or not could_look)
        is_moved = isinstance(failure, TargetChanged)
        return is_moved and self._is_settled and closing.was_only_redirected(self.leftover)

    @property
    def _is_settled(self) -> bool:
        return self.ledger.now() >= closing.settles_at(self.leftover, self.plan.run_settings.settle)


def note_failure(ledger: Ledger, failure: ActionError) -> None:
    leftover = ledger.leftover
    leftover.attempts, leftover.attempted_at = leftover.attempts + 1, ledger.now()
    leftover.error_class, leftover.hint = failure.error_class, failure.hint


def _refuses_the_question(error: Exception) -> bool:
    """As a search does where names can only be in lower case."""
    if not isinstance(error, ActionError):
        return True
    is_refusal = isinstance(error, InvalidArguments | PermissionDenied | ProviderError)
    return is_refusal and (error.status or 0) < 500


def _gravest(reasons: list[ActionError | None]) -> ActionError | None:
    waits = (closing.SETTLING, closing.UNPROVEN)
    return min(filter(None, reasons), key=lambda reason: reason.hint in waits, default=None)


@lru_cache
def _fingerprint(*credentials: str) -> str:
    """Enough to notice a change. It is slow to make and so short that countless passwords share it."""
    text = "\0".join(credentials).encode(errors="surrogatepass")
    return hashlib.pbkdf2_hmac("sha256", text, b"canarium credentials", 5000).hex()[:5]
