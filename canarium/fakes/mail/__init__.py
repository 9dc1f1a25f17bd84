"""A mail account behind real IMAP and SMTP, which behaves as Proton Mail Bridge does."""

from canarium.fakes.mail.bridge import ADDRESS, ALIAS, FakeBridge
from canarium.fakes.mail.store import MailFault

__all__ = ["ADDRESS", "ALIAS", "FakeBridge", "MailFault"]
