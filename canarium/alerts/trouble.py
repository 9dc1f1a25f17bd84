"""Tell of Canarium's own trouble: once when a cause begins, and once when it ends.

None of this depends on the store, and none of it raises: it is called when things are going wrong already.
"""

import logging
import secrets
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime

from canarium.alerts.journal import Journal, Trouble, edit_journal, read_journal
from canarium.alerts.journal_sending import send_journal, send_journals
from canarium.alerts.outbox_sending import send_outbox
from canarium.alerts.trouble_sharing import share_trouble
from canarium.alerts.wording import trouble_text
from canarium.config.document import Config
from canarium.config.salvage import named_by_path
from canarium.errors import ConfigError, StoreError
from canarium.evidence.notices import Facts, Notice, NoticeKind
from canarium.evidence.store import Store, utc_now
from canarium.guard.masking import mask

MAX_TEXT = 2000
STORE_TROUBLE = "store"

log = logging.getLogger(__name__)


def report_trouble(config: Config, store: Store | None, key: str, text: str) -> None:
    """`key` names the cause in a word or two, such as "store". `text` is ours, and says what to do.

    Call it as often as the cause is met. Until it is resolved, later calls only update its text.
    A key such as "lease of SCENARIO on PROFILE" ends by itself once that is no longer selected.
    """
    from canarium.guard.redaction import without_tokens

    now, text = _now(store), without_tokens(mask(text, config.references.values))[:MAX_TEXT]
    with edit_journal(config) as journal:
        known = journal.troubles.get(key)
        journal.troubles[key] = Trouble(key=key, text=text, since=known.since if known else now)
        if not known:
            log.warning("Trouble (%s): %s", key, text, extra={"event": "trouble", "key": key})
            if _can_share(journal, store) and config.written.get("notify"):
                journal.machine = journal.machine or secrets.token_hex(8)
                journal.shared.append(key)
            else:
                _note(journal, NoticeKind.TROUBLE, journal.troubles[key], now)
    if key in journal.shared and not _share(config, store, lambda cause: False) and not known:
        with edit_journal(config) as journal:  # The store is away, so this machine tells for itself.
            if key in journal.shared:
                journal.shared.remove(key)
                _note(journal, NoticeKind.TROUBLE, journal.troubles[key], now)
    send_journal(config, now)


def resolve_trouble(config: Config, store: Store | None, *keys: str) -> None:
    """Say that these causes are gone. If none was reported this only reads, so call it freely."""
    if _end(config, store, keys.__contains__):
        send_journal(config, _now(store))
    _share(config, store, keys.__contains__)


def resolve_unloaded(config: Config, is_gone: Callable[[str], bool] = lambda key: True) -> None:
    """End trouble that was kept under the config's path, and send what waited for its `[notify]` to be mended."""
    unloaded = named_by_path(config)
    if (journal := read_journal(unloaded)).troubles or journal.notices:
        send_journal(unloaded, utc_now())
        _end(unloaded, None, is_gone)
        send_journal(unloaded, utc_now())


def review_trouble(config: Config, store: Store) -> None:
    """End the trouble of scenarios that are no longer selected, and send what is waiting."""

    def is_deselected(key: str) -> bool:
        scenario_id, _, profile = key.partition(" of ")[2].partition(" on ")
        return bool(profile) and scenario_id not in config.targets.get(profile, ())

    _end(config, store, is_deselected)
    send_journals(config, store.now())
    _share(config, store, is_deselected)


def open_troubles(config: Config) -> list[Trouble]:
    """This machine's, oldest first."""
    return list(read_journal(config).troubles.values())


def _end(config: Config, store: Store | None, is_gone: Callable[[str], bool]) -> bool:
    if not any(map(is_gone, read_journal(config).troubles)):
        return False
    with edit_journal(config) as journal:
        for key in list(filter(is_gone, journal.troubles)):
            trouble = journal.troubles.pop(key)
            log.info("Trouble (%s) has ended.", key, extra={"event": "trouble", "key": key})
            if key in journal.shared:
                journal.shared.remove(key)
            else:
                _note(journal, NoticeKind.TROUBLE_ENDED, trouble, _now(store))
    return True


def _can_share(journal: Journal, store: Store | None) -> bool:
    return store is not None and store.is_shared and STORE_TROUBLE not in journal.troubles


def _share(config: Config, store: Store | None, is_gone: Callable[[str], bool]) -> bool:
    """False if the store does not know how this machine stands. The next round of delivery tries again."""
    if not (store and store.is_shared and _can_share(read_journal(config), store)):
        return False
    try:
        has_news = share_trouble(config, store, is_gone)
    except StoreError:
        return False
    if has_news:
        with suppress(StoreError, ConfigError):
            send_outbox(config, store)
    return True


def _note(journal: Journal, kind: NoticeKind, trouble: Trouble, now: datetime) -> None:
    notice = Notice(
        id=f"t{secrets.token_hex(3)}",
        kind=kind,
        subject=trouble.key,
        created_at=now,
        text=trouble_text(kind, trouble.text),
        stored_facts=Facts(since=trouble.since if kind.closes else None).model_dump_json(),
        opened_at=frozenset(journal.opened_at.pop(trouble.key, ())),
    )
    journal.notices.append(notice)


def _now(store: Store | None) -> datetime:
    return store.now() if store else utc_now()
