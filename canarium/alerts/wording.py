"""The words of a notice, written when it is delivered."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from urllib.parse import quote, urlencode

from canarium.alerts.destinations import Message
from canarium.alerts.routes import settings_of
from canarium.config.document import Config
from canarium.digests import digest
from canarium.errors import ConfigError, Crashed
from canarium.evidence.explanation import describe_answer, describe_call, explain
from canarium.evidence.notices import Notice, NoticeKind, title_of

_ENDINGS = {
    NoticeKind.FRESH: "{name} is no longer overdue.",
    NoticeKind.CLEANED: "The test items of {name} that you were told of are proven gone, or were closed by hand.",
    NoticeKind.UNWATCHED: "{name} was {was}, and the config no longer selects it. Nothing shows that it is mended.",
}
_WAS = {NoticeKind.REGRESSION: "failing", NoticeKind.SLOW: "taking too long", NoticeKind.STALE: "overdue"}


def message_for(config: Config, notices: Sequence[Notice]) -> Message:
    """One notice, or a summary of several about one matter, which ends with the last in full."""
    last = notices[-1]
    title, lines = title_for(config, last), last.text.splitlines() or _story(config, last)
    # A notice that 0.1.0 left waiting has some of these in its text.
    lines += [f"{name}: {value}" for name, value in _details(config, last) if f"\n{name}: " not in last.text]
    if len(notices) > 1:
        title = title_of(last.kind, f"{_subject(config, last)} summary of {len(notices)} notices, last")
        counts = ", ".join(f"{count} {kind}" for kind, count in Counter(n.kind for n in notices).items())
        since = moment(notices[0].created_at)
        lines.insert(0, f"This stands for the notices that have waited since {since}: {counts}. The last:")
    is_failure = last.topic is NoticeKind.REGRESSION
    level = "success" if last.kind.closes else "failure" if is_failure else "warning"
    return Message(title, "\n".join(lines), level, digest(config.name, *last.thread))


def title_for(config: Config, notice: Notice) -> str:
    return title_of(notice.kind, _subject(config, notice))


def trouble_text(kind: NoticeKind, text: str) -> str:
    if kind.closes:
        return f"This trouble has ended: {text}"
    return f"{text}\nThis is Canarium's own trouble. It says nothing about your services."


def moment(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M:%S} UTC"


def _subject(config: Config, notice: Notice) -> str:
    is_needed = notice.profile is not None and list(config.targets) != [notice.profile]
    return f"{notice.subject} on {notice.profile}" if is_needed else notice.subject


def _story(config: Config, notice: Notice) -> list[str]:
    """What happened, for the kinds that the alert policy raises."""
    name, run, count = notice.subject, notice.facts.run, max(notice.facts.runs, 1)
    if notice.kind is NoticeKind.STALE:
        return _overdue(config, notice)
    if ending := _ENDINGS.get(notice.kind):
        return [ending.format(name=name, was=_WAS.get(notice.topic))]
    runs = f"{count} run{'s' * (count > 1)}"
    if notice.kind is NoticeKind.RECOVERED:
        return [f"{name} passes again, after {runs} failed."]
    if notice.kind is NoticeKind.FAST:
        return [f"{name} passes in good time again, after {runs} took too long."]
    if notice.kind is NoticeKind.SLOW:
        limit = settings_of(config, name, notice.profile or "").slow_after
        lines = [f"{name} passes, but takes longer than {f'{limit:g} s' if limit else 'it should'}."]
        if run:
            lines.append(f"Latest run: {run.seconds:.2f} s")
            lines += [f"Slowest step: {describe_call(step)}: {describe_answer(step)}" for step in run.steps]
        return lines
    if run and run.error_class == Crashed.__name__:
        what = f"Canarium's process died during a run of {name}. That says nothing about the service."
    elif notice.kind is NoticeKind.REMINDER:
        what = f"{name} is still failing."
    else:
        what = f"{name} passed before, and now ends {run.outcome if run else 'failed'}."
    return [what, *(explain(run) if run else ())]


def _overdue(config: Config, notice: Notice) -> list[str]:
    since = notice.facts.since
    last = f"Its latest evidence is from {moment(since)}." if since else "It has no evidence yet."
    advice = "Check that `canarium serve`, or Prefect and its worker, are running."
    if not config.canary.enabled:
        advice = "Nothing is scheduled. Run it with `canarium run`, or raise `stale_after`."
    return [f"{notice.subject} is overdue. {last}", advice]


def _details(config: Config, notice: Notice) -> Iterator[tuple[str, str]]:
    facts, profile = notice.facts, notice.profile
    yield ("Config", config.name) if profile is None else ("Profile", profile)
    if facts.since and notice.topic is not NoticeKind.STALE:
        yield "Since", moment(facts.since) + (f" ({facts.runs} runs)" if facts.runs > 1 else "")
    if profile is not None:
        settings = settings_of(config, notice.subject, profile)
        if settings.runbook and not notice.kind.closes:
            yield "Runbook", settings.runbook
        with suppress(ConfigError):
            if base := config.public_url:
                scenario = f"scenarios/{quote(notice.subject, safe='')}?{urlencode({'profile': profile})}"
                yield "Link", f"{base}/{f'runs/{facts.run.run_id}' if facts.run else scenario}"
        if settings.labels:
            yield "Labels", ", ".join(f"{name}={value}" for name, value in settings.labels.items())
    if facts.run:
        yield "Run", facts.run.run_id
    yield "Time", moment(notice.created_at)
