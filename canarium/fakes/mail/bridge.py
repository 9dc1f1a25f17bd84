"""The account: what becomes of a message that is sent, and every shared fault in mail's terms."""

import base64
import re
import tempfile
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Self

import tomlkit

from canarium.fakes.faults import TAG, Fault, FaultyServer, Kind, respelt
from canarium.fakes.mail.certificates import server_tls
from canarium.fakes.mail.imap import ImapServer
from canarium.fakes.mail.smtp import Submission
from canarium.fakes.mail.store import MailFault, Store, Stored
from canarium.fakes.server import Silence

ADDRESS = "canary@example.org"
ALIAS = "canary.alias@example.org"

_ACCEPTED = "250 2.0.0 OK: queued"
_REPEAT_SECONDS = 30 * 60
_AFTER_WRITE: dict[str, str | Silence] = {
    Fault.DROP_AFTER_WRITE: Silence.DROP,
    Fault.HANG_AFTER_WRITE: Silence.HANG,
    Fault.DRIP_AFTER_WRITE: Silence.DRIP,
    Fault.ERROR_AFTER_WRITE: "554 5.0.0 Error: transaction failed",
    Fault.STORE_BUT_401: "535 5.7.8 Authentication failed",
    Fault.STORE_BUT_403: "550 5.7.1 Not allowed",
}
_BEFORE_LANDING: dict[str, str | Silence] = {
    Fault.LATE_WRITE: Silence.DROP,
    Fault.STORE_BUT_409: "550 5.6.0 Duplicate",
    Fault.STORE_BUT_429: "550 5.4.5 Daily limit exceeded",
}


class FakeBridge:
    """A `FaultyService`. Change `faults` in place; it takes `Fault` and `MailFault`."""

    secret = FaultyServer.secret
    # Mail has no redirects, and its slow delete is the lag of `Store`.
    can_have = frozenset(Fault) - {Fault.REDIRECT_WRITE, Fault.SLOW_DELETE}

    def __init__(self, *, implicit_tls: bool = False) -> None:
        self.implicit_tls = implicit_tls
        self.username = ADDRESS
        self.faults: set[str] = set()
        self.on_request: Callable[[Kind], None] = lambda kind: None
        self.access_tokens: set[str] = set()
        self.lock = threading.RLock()
        self.store = Store(self.faults)
        self.delivery_seconds: float = 0
        self.smtp_replies: dict[str, str] = {}
        """Replies to give to EHLO, RCPT or DATA in place of success."""
        self.commands: list[str] = []
        """The name of every IMAP command so far."""
        self.submitted: list[bytes] = []
        self.has_deleted = self.is_first_look = False
        self._held: list[Callable[[], None]] = []
        self._recent: dict[object, float] = {}
        self._running = ExitStack()

    def __enter__(self) -> Self:
        folder = Path(self._running.enter_context(tempfile.TemporaryDirectory(prefix="canarium-mail-")))
        self.tls, self.ca_file = server_tls(folder), folder / "ca.pem"
        imap = self._running.enter_context(ImapServer(self))
        threading.Thread(target=imap.serve_forever, args=(0.02,), daemon=True).start()
        self._running.callback(imap.shutdown)
        smtp = Submission(self.tls, self._may_send, self._accept, implicit_tls=self.implicit_tls)
        smtp.refusal = lambda verb: (
            "421 Try later" if Fault.OUTAGE in self.faults else self.smtp_replies.get(verb)
        )
        smtp.offers_starttls = lambda: MailFault.NO_STARTTLS not in self.faults
        smtp.offers_passwords = lambda: MailFault.OAUTH_ONLY not in self.faults
        smtp.takes_token = self.takes_token
        self.imap_port, self.smtp_port = imap.server_address[1], self._running.enter_context(smtp).port
        return self

    def __exit__(self, *_: object) -> None:
        self._running.close()

    def tool_table(self) -> str:
        """The `[tools.mail]` table for this server."""
        table = {
            "type": "mail",
            "imap_port": self.imap_port,
            "smtp_port": self.smtp_port,
            "username": self.username,
            "password": self.secret,
            "ca_file": str(self.ca_file),
            "tls": "implicit" if self.implicit_tls else "starttls",
        }
        return tomlkit.dumps({"tools": {"mail": table}})

    def canary_settings(self) -> dict[str, str]:
        """The keys of `[canary]` that point the round trip at this account."""
        return {"proton_mailbox": "INBOX", "proton_recipient": ADDRESS}

    def items(self) -> list[str]:
        with self.lock:
            return sorted(
                f"{m.header('subject')} {m.body.decode(errors='replace')}" for m in self.store.messages
            )

    def land(self) -> None:
        with self.lock:
            while self._held:
                self._held.pop(0)()

    def receive(
        self, subject: str, *folders: str, sender: str = "ann@example.net", body: str = "Hello"
    ) -> Stored:
        """Put someone's message in these folders."""
        head = f"From: {sender}\r\nTo: {ADDRESS}\r\nSubject: {subject}\r\nMessage-ID: {_new_message_id()}"
        with self.lock:
            return self.store.add(f"{head}\r\n\r\n{body}\r\n".encode(), *folders)

    def may_log_in(self, username: str, password: str) -> bool:
        is_known = (username, password) == (self.username, self.secret)
        return is_known and MailFault.OAUTH_ONLY not in self.faults

    def takes_token(self, response: str) -> bool:
        return any(response == f"user={self.username}\1auth=Bearer {t}\1\1" for t in self.access_tokens)

    def _may_send(self, username: str, password: str) -> bool:
        return self.may_log_in(username, password) and Fault.REFUSE_WRITE not in self.faults

    def _accept(self, recipient: str, source: bytes) -> str | Silence:
        with self.lock:
            self.has_deleted = False
            self.submitted.append(source)
            answer = self.smtp_replies.get("DATA") or self._answer(recipient, source)
        self.on_request(Kind.CREATE)
        return answer

    def _answer(self, recipient: str, source: bytes) -> str | Silence:
        faults = self.faults
        if Fault.ECHO_CREDENTIAL in faults:
            return f"451 provider-text: {self.secret} {base64.b64encode(self.secret.encode()).decode()}"
        for fault in (fault for fault in _BEFORE_LANDING if fault in faults):
            self._held.append(lambda: self._send(recipient, source))
            return _BEFORE_LANDING[fault]
        if Fault.LATE_TWIN in faults:
            self._held.append(lambda: self._deliver(recipient, Stored(source)))
        if Fault.RESPELL_TAG in faults:
            source = respelt(source)
        if Fault.IGNORE_WRITE in faults:
            return _ACCEPTED
        if Fault.STRANGER in faults:
            self.store.add(TAG.sub(r"\g<0>0", source.decode()).encode(), "INBOX")
        if Fault.CORRUPT_WRITE in faults:
            source = source.replace(b"\r\n\r\nCanary", b"\r\n\r\nAltered")
        self._send(recipient, source)
        return next((answer for fault, answer in _AFTER_WRITE.items() if fault in faults), _ACCEPTED)

    def _send(self, recipient: str, source: bytes) -> None:
        given = Stored(source)
        content = (recipient, given.header("subject"), given.body)
        if self._recent.get(content, 0) > time.monotonic():
            return
        self._recent[content] = time.monotonic() + _REPEAT_SECONDS
        head = re.sub(rb"(?im)^X-.*\n(?:[ \t].*\n)*", b"", given.head)
        if MailFault.REWRITE_MESSAGE_ID in self.faults:
            head = re.sub(rb"(?im)^Message-ID:.*", f"Message-ID: {_new_message_id()}\r".encode(), head)
        external_id = f"X-Pm-External-Id: {given.header('message-id')}\r\n".encode()
        sent = self.store.add(external_id + head + given.body, "Sent")

        def deliver() -> None:
            with self.lock:
                self._deliver(recipient, sent)

        if MailFault.NEVER_DELIVER in self.faults:
            self._held.append(deliver)
        elif self.delivery_seconds:
            timer = threading.Timer(self.delivery_seconds, deliver)
            timer.start()
            self._running.callback(timer.cancel)
        else:
            deliver()

    def _deliver(self, recipient: str, sent: Stored) -> None:
        if MailFault.BOUNCE in self.faults:
            self.receive(
                f"Undeliverable: {sent.header('subject')}", "INBOX", sender="MAILER-DAEMON@example.org"
            )
        elif MailFault.BOUNCE_AS_ATTACHMENT in self.faults:
            self.store.add(_report(sent), "INBOX")
        elif recipient.lower() in ((ADDRESS,) if MailFault.GMAIL in self.faults else (ADDRESS, ALIAS)):
            is_one_message = recipient.lower() == ADDRESS and sent in self.store.messages
            message = sent if is_one_message else self.store.add(sent.source)
            self.store.label(message, "Spam" if MailFault.SPAM in self.faults else "INBOX")
            if MailFault.LABEL_ON_ARRIVAL in self.faults:
                self.store.label(message, "Labels/Filtered")
                self.store.label(message, "Starred")


def _new_message_id() -> str:
    return f"<{uuid.uuid4().hex}@example.net>"


def _report(about: Stored) -> bytes:
    return (
        b"From: Mail Delivery <bounces@example.net>\r\nSubject: Returned to sender\r\n"
        b"Content-Type: multipart/report; report-type=delivery-status; boundary=part\r\n\r\n"
        b"--part\r\n\r\nThe message could not be delivered.\r\n"
        b"--part\r\nContent-Type: text/rfc822-headers\r\n\r\n%s--part--\r\n" % about.head
    )
