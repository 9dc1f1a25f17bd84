"""Performing one step through dispatch, and reading its answer."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from canarium.errors import (
    ActionError,
    AuthenticationFailed,
    Effect,
    NotProvenGone,
    UnexpectedReply,
    VerificationFailed,
    effect_of_failure,
)
from canarium.guard.masking import mask_reply
from canarium.scenario_files.exchanges import Exchange
from canarium.scenario_files.format import Step
from canarium.scenario_files.given import configured, moments
from canarium.scenario_files.paging import Pager
from canarium.scenario_files.replies import difference, is_empty, matches, pick, shown, type_of
from canarium.scenario_files.templates import Values, fill, is_configured, variables
from canarium.scenario_files.transcripts import credentials_in, reply_text, transcript
from canarium.scenarios.run import Run

Hear = Callable[[Exchange], None] | None

_NO_LIST = "The reply has no list where `each` points, so it proves nothing."
_MISMATCHES: dict[str, type[ActionError]] = {
    "login": AuthenticationFailed,
    "verify": VerificationFailed,
    "absent": NotProvenGone,
}


@dataclass(frozen=True)
class Match:
    """An entry of a listing that `where` matched."""

    data: Any
    captured: Values


@dataclass(frozen=True)
class Page:
    data: Any
    entries: list[Any] | None
    """None if there is nothing where `each` points."""
    items: list[Match]
    missing: Exchange | None = None
    """The reply, if it had the step's `missing` status."""
    is_void: bool = False
    """It is an HTTP 200 without a body."""
    stderr: str = ""
    may_be_past_the_end: bool = False
    """It was asked for by counting on, so it may leave its list out."""


@dataclass(frozen=True)
class BoundStep:
    """A step in its place in a scenario."""

    descriptor_id: str
    name: str
    """How hints name it, such as `verify` or `exercise[1]`."""
    phase: str
    step: Step
    kind: str = ""
    """Its entry of `items`, if it is in one."""
    defaults: Values = field(default_factory=dict)
    login: tuple["BoundStep", ...] = ()

    def mismatch(self, hint: str, detail: str = "", **facts: Any) -> ActionError:
        """The error for an answer that is well-formed, but not the one that was hoped for."""
        advice = " Check the credentials." if self.phase == "login" else ""
        return _MISMATCHES.get(self.phase, UnexpectedReply)(hint + advice, detail=detail, **facts)

    def refuse(self, error: ActionError | None, data: Any, values: Values) -> None:
        """Raise what the tool's `error_when` found, unless the step is there to expect that very error."""
        expected = self.step.expect
        if error is None or (self.phase == "absent" and expected and matches(fill(expected, values), data)):
            return
        if self.phase == "verify" and self.step.within and error.error_class == "ProviderError":
            # A service that reports errors under a 200 has no 404 with which to say "not yet".
            raise self.mismatch(
                "The service kept answering with an error.", error.detail, status=error.status
            )
        raise error

    def settings(self, run: Run) -> Values:
        """The values of its `${env:…}`, `${file:…}` and `${var:…}`."""
        return configured(self._names, run.state.dispatcher.config, run.state.vars, self.defaults, run.tag)

    def perform(
        self, run: Run, values: Values, hear: Hear = None, *, patience: float | None = None
    ) -> Values:
        """Run the step, and return `values` with what it captured. `hear` gets each reply before it is judged."""
        if self.step.each:
            if items := self.items(run, values, hear):
                return {**values, **items[0].captured}
            raise self._named(self.mismatch("No listed item matches `where`.", mismatch="where: no item"))
        known, signed_in = self._known(run, values)
        with self._exchange(run, known, signed_in, hear=hear, patience=patience) as exchange:
            exchange.captured.append(self._capture(exchange, exchange.data, known))
        return {**values, **exchange.captured[0]}

    def items(self, run: Run, values: Values, hear: Hear = None) -> list[Match]:
        """What `where` matches on every page."""
        found = []
        for page in self.pages(run, values, hear):
            if page.entries is None and not page.may_be_past_the_end:
                raise self.no_list(page)
            found += page.items
        return found

    def wanted(self, run: Run, values: Values) -> Any:
        """Its `where`, filled in."""
        return fill(self.step.where, self._known(run, values)[0])

    def no_list(self, page: Page) -> ActionError:
        error = UnexpectedReply(_NO_LIST, detail=shown(page.data))
        error.is_in_transcript = True
        return self._named(error)

    def pages(self, run: Run, values: Values, hear: Hear = None) -> Iterator[Page]:
        known, signed_in = self._known(run, values)
        pager, has_more = Pager(self.step, known), True
        while has_more:
            with self._exchange(run, {**known, **pager.position}, signed_in, pager.link, hear) as exchange:
                if exchange.is_missing and not pager.may_be_missing:
                    raise UnexpectedReply(
                        "The listing names a next page that does not exist. Check the step's `next`.",
                        status=exchange.status,
                    )
                page = replace(
                    self._page(exchange, known), stderr=exchange.stderr, may_be_past_the_end=pager.has_counted
                )
                if pager.repeats(page.entries):
                    return
                exchange.captured += [item.captured for item in page.items]
                is_list = self.step.each and not exchange.is_missing
                has_more = bool(is_list) and pager.turn(exchange, page.entries or [])
            yield page

    def _page(self, exchange: Exchange, known: Values) -> Page:
        step, data = self.step, exchange.data
        if exchange.is_missing:
            return Page(data, [], [], missing=exchange)
        if not step.each:
            if step.where is not None and (differs := difference(step.where, data, known)):
                # Only the `missing` status means none. This may be an error under a 200.
                hint = f"The reply is neither `missing` nor what `where` says: {_worded(*differs)}."
                raise UnexpectedReply(hint, detail=shown(data), mismatch=_brief(*differs))
            return Page(data, [data], [Match(data, self._capture(exchange, data, known))])
        entries = pick(step.each, data, known)
        if "from_xml(@)" in step.each.replace(" ", ""):
            # XML has no lists: it leaves out an empty one, and cannot tell one of one from a lone element.
            data = pick("from_xml(@)", data, known)
            entries = entries if entries is None or isinstance(entries, list) else [entries]
        if entries is not None and not isinstance(entries, list):
            raise UnexpectedReply(_NO_LIST, detail=shown(data))
        wanted = fill(step.where, known)
        items = [Match(e, self._capture(exchange, e, known)) for e in entries or () if matches(wanted, e)]
        return Page(data, entries, items, is_void=exchange.status == 200 and exchange.data == "")

    def _known(self, run: Run, values: Values) -> tuple[Values, Values]:
        """Every value that the step may use, and those of them that `login` captured."""
        signed_in = self._sign_in(run) if self.login else values if self.phase == "login" else {}
        times = moments(self._names, run.started_at)
        known = {**self.settings(run), **times, **signed_in, **values}
        return known, {name: value for name, value in signed_in.items() if name != "tag"}

    def _sign_in(self, run: Run) -> Values:
        def sign_in() -> "nullcontext[Values]":
            values: Values = {"tag": run.tag}
            with effect_of_failure(Effect.NONE):
                for bound in self.login:
                    values = bound.perform(run, values)
            return nullcontext(values)

        return run.session.client("login", sign_in)

    @contextmanager
    def _exchange(
        self,
        run: Run,
        known: Values,
        signed_in: Values,
        page: tuple[str, str] | None = None,
        hear: Hear = None,
        patience: float | None = None,
    ) -> Iterator[Exchange]:
        """Make one call and check its reply. The block reads it, and its errors are the step's."""
        is_login = self.phase == "login"
        exchange = Exchange(
            self.name, patience, secrets=credentials_in(signed_in, all_are=True) | credentials_in(known)
        )
        if is_login or run.state.show:
            with suppress(ActionError):  # The call is about to say so.
                exchange.secrets |= credentials_in(fill(self.step.request, known))
        public = {n for n in self._sent_names if n in known and not (is_configured(n) or n in signed_in)}
        sent = {name: known[name] for name in public}
        try:
            run.call(self.descriptor_id, values=sent, private=dict(known), page=page, exchange=exchange)
            if hear:
                hear(exchange)
            self._check(exchange, known)
            yield exchange
        except ActionError as error:
            if is_login and error.detail and exchange.data is not None:
                error.detail = reply_text(exchange, is_login=True)
            error.detail = mask_reply(error.detail, exchange.secrets)
            error.is_in_transcript = exchange.data is not None
            raise self._named(error) from None
        finally:
            if run.state.show:
                run.state.show(*transcript(exchange, self.step.capture_headers or {}, is_login=is_login))

    def _check(self, exchange: Exchange, known: Values) -> None:
        if exchange.is_missing:
            return
        data = exchange.data
        if self.step.expect is not None and (differs := difference(self.step.expect, data, known)):
            hint = f"The reply does not hold what `expect` says: {_worded(*differs)}."
            raise self.mismatch(hint, shown(data), mismatch=_brief(*differs))
        for number, expression in enumerate(self.step.assertions or ()):
            key = f"assert[{number}]" if len(self.step.assertions or ()) > 1 else "assert"
            if (verdict := pick(expression, data, known)) is not True:
                how = "false" if verdict is False else f"{type_of(verdict)}, where true is needed"
                raise self.mismatch(f"`{key}` gives {how}.", shown(data), mismatch=f"{key}: not true")

    def _capture(self, exchange: Exchange, data: Any, known: Values) -> Values:
        step = self.step
        captured = {
            **{name: pick(source, data, known) for name, source in (step.capture or {}).items()},
            **{name: exchange.headers.get(h.lower()) for name, h in (step.capture_headers or {}).items()},
            **{name: exchange.cookies.get(c) for name, c in (step.capture_cookies or {}).items()},
        }
        exchange.secrets |= credentials_in(captured, all_are=self.phase == "login")
        for name, value in captured.items():
            if is_empty(value):
                hint = f"The reply has no value for the capture `{name}`."
                raise self.mismatch(hint, shown(data), mismatch=f"capture {name}: missing")
        return captured

    def _named(self, error: ActionError) -> ActionError:
        error.hint = f"Step {self.name}: {error.hint}"
        return error

    @cached_property
    def _names(self) -> set[str]:
        return variables(self.step.written)

    @cached_property
    def _sent_names(self) -> set[str]:
        return variables(self.step.request)


def _worded(key: str, how: str) -> str:
    return f"{f'`{key}`' if key else 'it'} {'is' if how == 'missing' else 'has'} {how}"


def _brief(key: str, how: str) -> str:
    return f"{key or 'the reply'}: {how.partition(' (')[0]}"
