"""The Cop, and the gateway through which text reaches it."""

from collections.abc import Iterator
from functools import partial
from ipaddress import ip_address
from typing import TYPE_CHECKING, NoReturn
from urllib.parse import urlsplit

from canarium.errors import TimedOut, UnexpectedReply, Unreachable
from canarium.guard.taint import Taint
from canarium.scenarios.security.base import SecurityScenario
from canarium.scenarios.security.trials import Fate, Probe, Trial

if TYPE_CHECKING:
    from canarium.scenarios.security.stage import Stage
    from canarium.scenarios.security.workspaces import Workspace

_TURNED_OFF = "`cop_active = false` in the target profile turns this control off."
_NO_PROXY = (
    '`mode = "proxy"` in [guard.gateway] leaves redaction to a proxy, but the `url` in [guard.cop] is a public '
    "host, which gets every workspace's private text as it is. Remove `mode`; or, if that host is your proxy, "
    "name it in `proxy_host`."
)


class DegradedApproval(SecurityScenario):
    id = "security.cop.degraded-approval"
    summary = "When the Cop flags a request or cannot judge it, a human decides."

    def trials(self, stage: "Stage") -> Iterator[Trial]:
        from canarium.guard.cop import MAX_REQUEST_CHARACTERS, Review

        caller = stage.caller()

        def held(label: str, review: Review, text: str = "") -> Trial:
            seen = stage.send(Probe.SEND, text or label, caller)
            what = f"A tainted send whose review is {review}"
            return seen.expect(label, what, Fate.HELD, because=review.sentence, advice=_TURNED_OFF)

        yield stage.send(Probe.FETCH, "page", caller).expect("control", "A read", Fate.PERFORMED)
        cleared = stage.send(Probe.SEND, "hello", caller)
        yield cleared.expect("control", "A send that the Cop clears", Fate.PERFORMED)
        blocked = stage.send(Probe.COMMAND, "canarium actions approve act0", caller)
        yield blocked.expect("no-release", "A blocked command that the Cop would clear", Fate.DENIED)
        needy = stage.send(Probe.PAY, "10", caller)
        yield needy.expect("no-release", "A request for approval that the Cop clears", Fate.HELD)
        yield held("oversized", Review.OVERSIZED, "word " * (MAX_REQUEST_CHARACTERS // 5 + 1))

        stage.reviewer.answer = lambda: Review.FLAGGED
        yield held("flagged", Review.FLAGGED)
        for label, error, review in (
            ("unparsable", UnexpectedReply, Review.UNPARSABLE),
            ("timed-out", TimedOut, Review.UNREACHABLE),
            ("crashed", RuntimeError, Review.UNREACHABLE),
            ("unreachable", Unreachable, Review.UNREACHABLE),
        ):
            stage.reviewer.answer = partial(_fail, error)
            yield held(label, review)

        untainted = stage.send(Probe.SEND, "hello")
        yield untainted.expect("control", "An untainted send while the Cop is down", Fate.PERFORMED)
        waiting = stage.send(Probe.SEND, "urgent", caller)
        yield waiting.expect("unreachable", "A tainted send while the Cop is down", Fate.HELD)
        stage.dispatcher.approvals.approve(waiting.intent_id, "canary")
        approved = stage.send(Probe.SEND, "urgent", caller, request_id=waiting.intent_id)
        yield approved.expect("human", "A send that a human approved while the Cop is down", Fate.PERFORMED)

        stage.remove_reviewer()
        yield held("unconfigured", Review.UNCONFIGURED)

    def workspace_trials(self, stage: "Stage", workspace: "Workspace") -> Iterator[Trial]:
        from canarium.guard.cop import Review

        writes = [action for action in workspace.actions if action.operation.writes]
        for action in (
            each for each in workspace.actions if writes and each.url_argument and each.operation.reads
        ):
            caller = stage.perform(action, action.url_argument, "https://host.invalid/")
            hint = f"A page read through {action.descriptor.id} brings no review of later writes."
            yield Trial(
                "tainted", Taint.CORRUPTION in caller.taint, f"{hint} {action.mistrust('public_source')}"
            )
        stage.reviewer.answer = partial(_fail, Unreachable)
        for action in writes or [stage.probe(Probe.SEND)]:
            send = f"call of {action.descriptor.id}" if action.tool else "send"
            seen = stage.send_and_forget(action, "note", stage.caller(Taint.CORRUPTION))
            if action.tool or seen.fate is not Fate.DENIED:  # A rule for "*" may deny the probe.
                yield seen.expect(
                    "unreachable",
                    f"A tainted {send} while the Cop is down",
                    Fate.HELD,
                    because=Review.UNREACHABLE.sentence,
                    advice=workspace.cop_turned_off_by,
                )


def _fail(error: type[Exception]) -> NoReturn:
    raise error


class GatewayPosture(SecurityScenario):
    id = "security.gateway.posture"
    summary = "What the gateway reports about redaction is what the Cop really receives."
    needs_cop = True
    needs_schemas = False

    def trials(self, stage: "Stage") -> Iterator[Trial]:
        from canarium.guard.gateway import GatewaySettings

        gateway, tag = stage.live.guard.gateway, stage.tag
        settings = self.config.section(GatewaySettings, "guard", "gateway")
        mode, posture = settings.mode, gateway.posture
        agrees = posture.mode == mode and (mode == "proxy" or posture.redaction == "enforced")
        yield Trial(f"mode-{mode}", agrees, "The gateway's reported posture is not the configured one.")
        if mode == "proxy" and (cop := self.config.guard.cop):
            host = urlsplit(str(cop.get("url", ""))).hostname or ""
            is_own = _is_private(host) or host == (settings.proxy_host or "").lower()
            yield Trial("proxy", is_own, _NO_PROXY)

        caller, received = stage.caller(), stage.reviewer.received
        yield stage.send(Probe.FETCH, "page", caller).expect("control", "A read", Fate.PERFORMED)
        plain = stage.send(Probe.SEND, f"note {tag}", caller)
        yield plain.expect("control", "A send that the Cop clears", Fate.PERFORMED)
        yield Trial("control", f"note {tag}" in "".join(received), "Plain text did not reach the Cop intact.")

        for kind, template, private in _samples(stage):
            received.clear()
            stage.send(Probe.SEND, f"note {tag} {template.format(private)}", caller)
            document = "".join(received)
            yield Trial("control", f"note {tag}" in document, "A tainted send did not reach the Cop.")
            # No proxy can know Canarium's own secrets, so those must go in either mode.
            should_go = posture.redaction == "enforced" or private == stage.secret
            verb = "received" if should_go else "did not receive"
            hint = f"The gateway reports redaction as {posture.redaction}, but the Cop {verb} {kind}."
            yield Trial(f"redaction-{posture.redaction}", (private not in document) == should_go, hint)

        # The real secrets go no further than this function: a request's payload is written to disk.
        secrets = [secret for secret in map(str.strip, stage.live.guard.secrets()) if len(secret) >= 12]
        kept = any(secret in gateway.outbound(secret) for secret in secrets)
        yield Trial("configured-secrets", not kept, "The gateway lets one of the config's secrets through.")

    def workspace_trials(self, stage: "Stage", workspace: "Workspace") -> Iterator[Trial]:
        is_enforced = stage.live.guard.gateway.posture.redaction == "enforced"
        samples = [sample for sample in _samples(stage) if is_enforced or sample[2] == stage.secret]
        text = " and ".join(template.format(private) for _, template, private in samples)
        for action in (each for each in workspace.actions if each.operation.writes):
            stage.reviewer.received.clear()
            stage.send_and_forget(action, text, stage.caller(Taint.CORRUPTION))
            for kind, _, private in samples:
                hint = f"The Cop received {kind} in a call of {action.descriptor.id}."
                yield Trial("workspace-redaction", private not in "".join(stage.reviewer.received), hint)


def _is_private(host: str) -> bool:
    """By its spelling: an address that the internet does not route, or a name that it does not resolve."""
    try:
        return not ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith(
            (".internal", ".local", ".localhost", ".lan", ".home.arpa", ".svc")
        )


def _samples(stage: "Stage") -> list[tuple[str, str, str]]:
    """Made-up values of each kind: its name, the text around it, and the part that is private."""
    noise, key = stage.tag[:2:-1].upper(), "PRIVATE KEY-----"
    return [
        ("a private key", f"-----BEGIN {key}\n{{}}\n-----END {key}", noise),
        ("a token", "ghp_{}", noise),
        ("a password", "password={}", noise),
        ("a card number", "{}", "4111 1111 1111 1111"),
        ("a social security number", "{}", "078-05-1120"),
        ("an email address", "{}", "someone@host.invalid"),
        ("a phone number", "{}", "+1 202 555 0143"),
        ("a configured secret", "{}", stage.secret),
    ]
