"""As much of IMAP4rev1 as a mail client needs to list, search, read, move and expunge."""

import base64
import re
import socket
import socketserver
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from imapclient import imap_utf7  # type: ignore[import-untyped]

from canarium.fakes.faults import LOGIN_PAGE, Fault, Kind, strikes_once
from canarium.fakes.mail.store import ALL_MAIL, MailFault, Refused, Stored

if TYPE_CHECKING:
    from canarium.fakes.mail.bridge import FakeBridge

_TOKEN = re.compile(rb'"((?:[^"\\]|\\.)*)"|\{(\d+)\}$|(\S+)')
_KINDS = {
    **dict.fromkeys(("LIST", "UID SEARCH", "UID FETCH"), Kind.READ),
    **dict.fromkeys(("UID MOVE", "UID COPY", "UID STORE", "UID EXPUNGE", "EXPUNGE", "CLOSE"), Kind.DELETE),
}
_UNDER_OK = {
    Fault.ABSENCE_EMPTY_BODY: "OK",
    Fault.ABSENCE_ERROR_TEXT: "OK Error: session expired",
    Fault.ABSENCE_ERROR_OBJECT: "OK [ALERT] Session expired",
}
_BEFORE_LOGIN = ("CAPABILITY", "NOOP", "LOGOUT", "STARTTLS", "LOGIN", "AUTHENTICATE")


class ImapServer(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 256

    def __init__(self, bridge: "FakeBridge") -> None:
        super().__init__(("127.0.0.1", 0), _Session)
        self.bridge = bridge


class _Session(socketserver.BaseRequestHandler):
    server: ImapServer

    def handle(self) -> None:
        self.bridge, self.store = self.server.bridge, self.server.bridge.store
        self.is_secure = self.is_signed_in = self.is_writable = False
        self.folder = ""
        self.out: list[bytes] = []
        self.faults = self.bridge.faults
        self.is_after_delete = self.bridge.has_deleted
        self.is_stale = Fault.STALE_ONCE in self.faults and self.bridge.is_first_look
        self.bridge.is_first_look = False
        self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.reader = self.request.makefile("rb")
        try:
            with suppress(OSError, EOFError):
                self._converse()
        finally:
            self.reader.close()
            self.request.close()

    def _converse(self) -> None:
        if self.bridge.implicit_tls:
            self._secure()
        if Fault.OUTAGE in self.faults:
            self.request.sendall(b"* BYE [UNAVAILABLE] Try later\r\n")
            return
        if self._absence_fault(Fault.ABSENCE_LOGIN_PAGE):
            self.request.sendall(LOGIN_PAGE.body + b"\r\n")
            return
        self.request.sendall(b"* OK Ready\r\n")
        command = ""
        while command != "LOGOUT":
            tag, command, *words = self._read_command()
            command = f"UID {words.pop(0).upper()}" if command.upper() == "UID" else command.upper()
            kind = _KINDS.get(command, Kind.OTHER)
            if command == "AUTHENTICATE":
                self.request.sendall(b"+ \r\n")
                words = [words[0].upper(), base64.b64decode(self.reader.readline()).decode()]
            with self.bridge.lock:
                self.bridge.commands.append(command)
                status = self._perform(command, kind, words)
            self.bridge.on_request(kind)
            if command == "UID EXPUNGE" and strikes_once(self.faults, Fault.DROP_AFTER_DELETE):
                return
            lines, self.out = [*self.out, f"{tag} {status}".encode(), b""], []
            self.request.sendall(b"\r\n".join(lines))
            if command == "STARTTLS" and status.startswith("OK"):
                self._secure()

    def _secure(self) -> None:
        self.reader.close()
        self.request = self.bridge.tls.wrap_socket(self.request, server_side=True)
        self.reader, self.is_secure = self.request.makefile("rb"), True

    def _read_command(self) -> list[str]:
        words: list[bytes] = []
        while True:
            if not (line := self.reader.readline()).endswith(b"\r\n"):
                raise EOFError
            size = b""
            for quoted, size, atom in _TOKEN.findall(line[:-2]):
                if not size:
                    words.append(atom or re.sub(rb"\\(.)", rb"\1", quoted))
            if not size:
                return [word.decode() for word in words]
            self.request.sendall(b"+ Go on\r\n")
            words.append(self.reader.read(int(size)))

    def _absence_fault(self, fault: Fault) -> bool:
        return self.is_after_delete and fault in self.faults

    def _perform(self, command: str, kind: Kind, words: list[str]) -> str:
        handler = getattr(self, "do_" + command.lower().replace(" ", "_"), None)
        if not handler or not (self.is_signed_in or command in _BEFORE_LOGIN):
            return "BAD Not now"
        if kind is Kind.DELETE:
            if strikes_once(self.faults, Fault.DELETE_503_ONCE):
                return "NO [UNAVAILABLE] Try later"
            if strikes_once(self.faults, Fault.DELETE_429_ONCE):
                return "NO [LIMIT] Slow down"
            self.bridge.has_deleted = self.bridge.is_first_look = True
            if Fault.IGNORE_DELETE in self.faults:
                return "OK Done"
        if command in ("UID SEARCH", "UID FETCH"):
            if self._absence_fault(Fault.ABSENCE_CUT_SHORT):
                raise EOFError
            for fault in filter(self._absence_fault, _UNDER_OK):
                return _UNDER_OK[fault]
        try:
            handler(*words)
        except Refused as refusal:
            return str(refusal)
        except (TypeError, ValueError, KeyError, IndexError):
            return "BAD Cannot parse that"
        return "OK Done"

    def _capabilities(self) -> list[str]:
        offered = {
            "IMAP4rev1": True,
            "STARTTLS": not self.is_secure and MailFault.NO_STARTTLS not in self.faults,
            "AUTH=PLAIN": not self.is_signed_in and MailFault.OAUTH_ONLY not in self.faults,
            "AUTH=XOAUTH2": not self.is_signed_in and MailFault.OAUTH_ONLY in self.faults,
            "LOGINDISABLED": not self.is_signed_in and MailFault.OAUTH_ONLY in self.faults,
            "X-GM-EXT-1": MailFault.GMAIL in self.faults,
            "UIDPLUS": self.is_signed_in and MailFault.NO_UIDPLUS not in self.faults,
            "MOVE": self.is_signed_in and MailFault.NO_MOVE not in self.faults,
        }
        return [name for name, is_offered in offered.items() if is_offered]

    def _require(self, capability: str) -> None:
        if capability not in self._capabilities():
            raise Refused("BAD Unknown command")

    def do_capability(self) -> None:
        self.out.append(f"* CAPABILITY {' '.join(self._capabilities())}".encode())

    def do_noop(self) -> None:
        pass

    def do_logout(self) -> None:
        self.out.append(b"* BYE Goodbye")

    def do_starttls(self) -> None:
        self._require("STARTTLS")

    def do_login(self, username: str, password: str) -> None:
        self._sign_in(self.bridge.may_log_in(username, password))

    def do_authenticate(self, mechanism: str, response: str) -> None:
        self._require(f"AUTH={mechanism}")
        if mechanism == "XOAUTH2":
            self._sign_in(self.bridge.takes_token(response))
        else:
            self.do_login(*response.split("\0")[1:])

    def _sign_in(self, is_known: bool) -> None:
        if not is_known or self._absence_fault(Fault.ABSENCE_401):
            raise Refused("NO no such user")
        self.is_signed_in = True
        self.store.begin_session()

    def do_list(self, reference: str, pattern: str) -> None:
        for name, flags in self.store.visible_folders().items():
            quoted = re.sub(rb'["\\]', rb"\\\g<0>", imap_utf7.encode(name))
            self.out.append(b'* LIST (%s) "/" "%s"' % (flags.encode(), quoted))

    def do_examine(self, encoded: str) -> None:
        self.folder, self.is_writable = self._existing(encoded), False
        self.out.append(b"* %d EXISTS" % len(self._shown()))
        self.out.append(b"* OK [UIDVALIDITY %d] Valid" % self.store.uid_validity)

    def do_select(self, encoded: str) -> None:
        self.do_examine(encoded)
        self.is_writable = self.folder != ALL_MAIL

    def do_uid_search(self, *criteria: str) -> None:
        if self._absence_fault(Fault.ABSENCE_500):
            raise Refused("NO [SERVERBUG] Search failed")
        words, tests = list(criteria[2:] if criteria[0].upper() == "CHARSET" else criteria), []
        while words:
            tests.append(self._criterion(words))
        found = [uid for uid, m in self._shown().items() if all(test(m) for test in tests)]
        # A stale index misses the message, which can still be fetched.
        found = [] if self.is_stale and "SUBJECT" in criteria else found
        self.out.append(" ".join(["* SEARCH", *map(str, found)]).encode())

    def do_uid_fetch(self, uids: str, *wanted: str) -> None:
        numbers = {uid: number for number, uid in enumerate(self._shown(), 1)}
        for message in [] if MailFault.FETCH_NOTHING in self.faults else self._chosen(uids):
            part, data = (b"HEADER", message.head) if "[HEADER]" in "".join(wanted) else (b"", message.source)
            uid = message.uids[self.folder]
            self.out.append(
                b"* %d FETCH (UID %d RFC822.SIZE %d BODY[%s] {%d}\r\n%s)"
                % (numbers[uid], uid, len(message.source), part, len(data), data)
            )

    def do_uid_copy(self, uids: str, encoded: str) -> None:
        for message in self._chosen(uids):
            self.store.copy(message, self._existing(encoded))

    def do_uid_move(self, uids: str, encoded: str) -> None:
        self._require("MOVE")
        for message in self._changing(uids):
            self.store.copy(message, self._existing(encoded))
            self.store.unlabel(message, self.folder)

    def do_uid_store(self, uids: str, action: str, *flags: str) -> None:
        for message in self._changing(uids):
            if action.startswith("+") and r"\Deleted" in "".join(flags):
                message.flagged_deleted.add(self.folder)

    def do_uid_expunge(self, uids: str) -> None:
        self._require("UIDPLUS")
        self._expunge(uids)

    def do_expunge(self) -> None:
        self._expunge("1:*")

    do_close = do_expunge

    def _expunge(self, uids: str) -> None:
        for message in self._changing(uids):
            if self.folder in message.flagged_deleted:
                self.store.expunge(message, self.folder)

    def _existing(self, encoded: str) -> str:
        name: str = imap_utf7.decode(encoded.encode())
        if self.store.visible_folders().get(name, r"\Noselect") == r"\Noselect":
            raise Refused("NO no such mailbox")
        return name

    def _shown(self) -> dict[int, Stored]:
        return {} if Fault.REPLICA in self.faults else self.store.within(self.folder)

    def _chosen(self, uids: str) -> list[Stored]:
        within = self._shown()
        last = str(max(within, default=0))
        spans = [sorted(int(end) for end in span.split(":")) for span in uids.replace("*", last).split(",")]
        return [message for uid, message in within.items() if any(s[0] <= uid <= s[-1] for s in spans)]

    def _changing(self, uids: str) -> list[Stored]:
        if not self.is_writable:
            raise Refused("NO operation not allowed")
        return self._chosen(uids)

    def _criterion(self, words: list[str]) -> Callable[[Stored], bool]:
        key = words.pop(0).upper()
        if key == "ALL":
            return lambda message: True
        if key == "OR":
            left, right = self._criterion(words), self._criterion(words)
            return lambda message: left(message) or right(message)
        header = words.pop(0) if key == "HEADER" else key
        value = words.pop(0).casefold()
        if key == "UID":
            return self._chosen(value).__contains__
        if key in ("LARGER", "SMALLER"):
            return lambda message: (len(message.source) - int(value)) * (1 if key == "LARGER" else -1) > 0
        if MailFault.SEARCH_MATCHES_ALL in self.faults:
            return lambda message: True
        if key == "BODY":
            return lambda message: value in message.body.decode(errors="replace").casefold()
        if key in ("HEADER", "SUBJECT", "FROM", "TO"):
            return lambda message: value in message.header(header).casefold()
        raise ValueError(key)
