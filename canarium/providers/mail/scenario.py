import re
from collections.abc import Iterable, Iterator

from canarium.digests import digest
from canarium.errors import Misconfigured, ProviderError, UnexpectedReply, VerificationFailed
from canarium.providers.mail.actions import MAX_LISTED
from canarium.providers.mail.models import RENUMBERED, Account, Envelope, Mailbox, Role
from canarium.providers.mail.settings import MailSettings, address_in
from canarium.scenarios.contract import Scenario, Target
from canarium.scenarios.finding import Item, Presence
from canarium.scenarios.run import Run

_POLL_SECONDS = 5

_NO_RECIPIENT = (
    "`proton_recipient` is not a mail address, so nothing was sent. Set it to an address of the test account."
)
_NO_PROOF = (
    "`proton_mailbox` names Sent, Drafts, Trash or All Mail, where a copy proves no delivery. Use INBOX."
)
_NOT_DELIVERED = (
    "The message was accepted but did not arrive in time. "
    "Check that `proton_recipient` delivers to `proton_mailbox`, or raise the scenario's timeout."
)
_GMAIL = (
    "The message did not arrive in time. Gmail keeps mail that is forwarded back to its sender out of the inbox, "
    "so set `proton_recipient` to the account's own address."
)
_BOUNCED = "The message bounced. Check `proton_recipient` and the account's quota."
_SPAM = "The message was filed as spam. Put the sender on the account's allow list."


class MailRoundTrip(Scenario):
    id = "proton.mail.round.trip"
    summary = "Send a message, await its delivery, read it, and delete it from every folder."
    action_ids = (
        "mail.proton.mailbox.list",
        "mail.proton.message.send",
        "mail.proton.message.list",
        "mail.proton.message.read",
        "mail.proton.message.delete",
    )
    settings_model = MailSettings
    settings: MailSettings
    lag = 120  # Bridge asks Proton for changes only every 20 to 40 seconds.

    def locate(self, run: Run) -> Target:
        self.account: Account = run.call("mail.proton.mailbox.list")
        self._deleted: set[str] = set()
        self.mailbox = self.account.mailbox(self.settings.proton_mailbox)
        self.recipient = address_in(self.settings.proton_recipient)
        self.sender = self.account.address or self.recipient or ""
        return Target(self.account.username, f"{self.account.server}/{self.mailbox.name}")

    def exercise(self, run: Run) -> None:
        if not self.recipient:
            raise Misconfigured(_NO_RECIPIENT)
        if self.mailbox.role in (Role.SENT, Role.DRAFTS, Role.TRASH, Role.ALL):
            raise Misconfigured(_NO_PROOF)
        self.account.require_deletion()
        receipt = run.call(
            "mail.proton.message.send",
            sender=self.sender,
            to=self.recipient,
            subject=_subject(run),
            body=_body(run),
        )
        run.evidence("message", receipt.message_id)

    def verify(self, run: Run) -> None:
        junk = self.account.having(Role.JUNK)

        def arrival() -> Envelope | None:
            found = self._tagged(run, [self.mailbox, *self.account.having(Role.INBOX), *junk])
            conclusive = (self.mailbox.name, *(mailbox.name for mailbox in junk))
            delivered = [m for m in found if not m.is_bounce and m.mailbox in conclusive]
            return next(iter(delivered + [m for m in found if m.is_bounce]), None)

        is_forwarded = (self.recipient or "").lower() != self.sender.lower()
        hint = _GMAIL if self.account.is_gmail and is_forwarded else _NOT_DELIVERED
        arrived = run.eventually(arrival, within=run.deadline.left, every=_POLL_SECONDS, hint=hint)
        if arrived.is_bounce:
            raise VerificationFailed(_BOUNCED, detail=repr(arrived))
        if self._is_from_us(arrived):
            run.sighted(_key(arrived))
        if arrived.mailbox != self.mailbox.name:
            raise VerificationFailed(_SPAM, detail=repr(arrived))
        message = run.call("mail.proton.message.read", mailbox=arrived.mailbox, id=arrived.id)
        # A relay may wrap the lines or add a footer.
        if not (
            message
            and self._is_from_us(message)
            and message.subject == _subject(run)
            and _body(run) in " ".join(message.body.split())
        ):
            raise VerificationFailed(detail=repr(message))

    def find(self, run: Run) -> Iterator[Item]:
        inboxes = {self.mailbox.name, *(m.name for m in self.account.having(Role.INBOX, Role.JUNK))}
        for message in self._tagged(run, self.account.mailboxes):
            # Only the delivered copy accounts for the send. Beside a Sent copy, or a bounce that may be
            # a mere warning of delay, the message can still arrive.
            if message.mailbox in inboxes and self._is_from_us(message) and not message.is_bounce:
                yield Item(f"{message.id}/{message.mailbox}", message, known_as=_key(message))
            else:
                # A filter may have moved the message since verify saw it arrive.
                yield Item(_key(message), message, is_copy=not run.was_verified)

    def remove(self, run: Run, item: Item) -> None:
        # One delete reaches every folder, though Bridge goes on listing the copies for a while.
        if (key := _key(item.data)) not in self._deleted:
            run.call("mail.proton.message.delete", mailbox=item.data.mailbox, id=item.data.id)
            self._deleted.add(key)

    def recheck(self, run: Run, item_id: str) -> Presence | None:
        id, _, mailbox = item_id.partition("/")
        if not mailbox:
            return None
        try:
            message = run.call("mail.proton.message.read", mailbox=mailbox, id=id)
        except ProviderError as error:
            if error.hint != RENUMBERED:
                raise
            return None
        if message is None:
            return Presence.GONE
        return Presence.THERE if self._is_ours(run, message) else Presence.CHANGED

    def _tagged(self, run: Run, mailboxes: Iterable[Mailbox]) -> list[Envelope]:
        """This run's message, its copies and its bounces. The server's search only narrows the field."""
        found = []
        for mailbox in dict.fromkeys(mailboxes):
            listed = run.call(
                "mail.proton.message.list", mailbox=mailbox.name, contains=run.tag, limit=MAX_LISTED
            )
            if len(listed) == MAX_LISTED:
                raise UnexpectedReply(
                    "The mail server's search returns messages without the tag, so it proves nothing."
                )
            found += [message for message in listed if self._is_ours(run, message)]
        return found

    def _is_from_us(self, message: Envelope) -> bool:
        return message.sender.lower() == self.sender.lower()

    def _is_ours(self, run: Run, message: Envelope) -> bool:
        tag = re.compile(rf"(?<![\w-]){run.tag}(?![\w-])", re.IGNORECASE)
        if tag.search(message.subject):
            # Filters put words before a subject, but so does a person who replies.
            return message.subject == _subject(run) or self._is_from_us(message) or message.is_bounce
        if not message.is_bounce:
            return False
        bounce = run.call("mail.proton.message.read", mailbox=message.mailbox, id=message.id)
        return bool(bounce and tag.search(bounce.body))


def _key(message: Envelope) -> str:
    """The same in every folder."""
    return digest(*map(str, message.identity))


def _subject(run: Run) -> str:
    return f"Canary {run.tag}"


def _body(run: Run) -> str:
    """Tagged too, as Bridge drops custom headers and silently discards a repeat of the same text."""
    return f"Canary {run.tag} is a test. Canarium removes it."
