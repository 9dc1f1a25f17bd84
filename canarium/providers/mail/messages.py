"""Between text and the bytes of a message."""

from email import message_from_bytes, policy
from email.header import Header
from email.message import EmailMessage
from email.utils import formatdate, parseaddr

from canarium.providers.mail.models import Envelope, Receipt

_WIRE = policy.SMTP.clone(cte_type="7bit", refold_source="none")
_DAEMONS = ("mailer-daemon", "postmaster")


def compose(receipt: Receipt, subject: str, body: str) -> bytes:
    message = EmailMessage(_WIRE)
    # Assigning a header would decode whatever in it looks like an encoded word, line breaks included.
    is_plain = subject.isascii() and "=?" not in subject and subject == subject.strip()
    headers = {
        "From": receipt.sender,
        "To": receipt.to,
        "Subject": subject if is_plain else Header(subject, "utf-8", header_name="Subject").encode(),
        "Date": formatdate(usegmt=True),
        "Message-ID": receipt.message_id,
    }
    for name, value in headers.items():
        message.set_raw(name, value)
    message.set_content(body, cte="quoted-printable")
    return message.as_bytes()


def envelope(mailbox: str, id: str, header: bytes, size: int) -> Envelope:
    message = message_from_bytes(header, policy=policy.default)
    raw = {name.lower(): value for name, value in reversed(list(message.raw_items()))}

    def text(name: str) -> str:
        # Every header is read as free text, because the structured parsers raise on some malformed mail.
        return str(policy.default.header_fetch_parse("subject", raw.get(name, "")))

    sender = parseaddr(raw.get("from", "").encode(errors="replace").decode())[1]
    is_bounce = (
        text("content-type").lower().startswith("multipart/report")
        or sender.lower().partition("@")[0] in _DAEMONS
    )
    return Envelope(
        mailbox,
        id,
        text("message-id").strip(),
        sender,
        text("to"),
        text("subject"),
        text("date"),
        is_bounce,
        size,
    )


def body_text(source: bytes) -> str:
    message = message_from_bytes(source, policy=policy.default)
    if message.get_content_type() == "multipart/report":
        # Which message a report is about stands only in its attachments.
        return source.decode(errors="replace")
    part = message.get_body(("plain", "html"))
    if part is None:
        return ""
    try:
        text: str = part.get_content()
    except LookupError:  # A charset that does not exist.
        text = part.get_payload(decode=True).decode(errors="replace")  # type: ignore[union-attr]
    return text.replace("\r\n", "\n")
