"""Opening a config's store, and seeing that an earlier one leaves no work behind."""

import logging
import os
from contextlib import closing, suppress
from functools import partial

from sqlalchemy import Engine

from canarium.alerts.trouble import report_trouble, resolve_trouble
from canarium.catalog.building import Catalog
from canarium.config.document import Config
from canarium.digests import digest
from canarium.errors import StoreError
from canarium.evidence.handover import hand_over
from canarium.evidence.store import (
    DATABASE,
    Clock,
    Store,
    StoreGap,
    make_state_dir,
    require_not_emptied,
    utc_now,
)
from canarium.runner.adoption import adopt_unowned

URL_VARIABLE = "CANARIUM_DATABASE_URL"
REPLACED = "replaced"
"""Where in the state folder the operator puts the database that a backup replaces."""

_EARLIER_STORE, _LOST_URL = "earlier store", "database URL"

log = logging.getLogger(__name__)


def store_of(config: Config, catalog: Catalog | None = None, clock: Clock = utc_now) -> Store:
    """Nothing is touched until its first use."""
    new_store = partial(Store, config.state_dir, os.environ.get(URL_VARIABLE), clock, config.name)

    def opened(engine: Engine) -> None:
        adopt_unowned(config, catalog, engine)
        with closing(new_store()) as twin:  # The store itself is not usable until this returns.
            take_over(config, twin)

    return new_store(opened=opened)


def take_over(config: Config, store: Store) -> None:
    """Take what is unfinished from the SQLite files in the state folder that are no longer the store."""
    problems = []
    for folder in [config.state_dir / REPLACED, *[config.state_dir] * store.is_shared]:
        if not os.path.isfile(file := folder / DATABASE):  # noqa: PTH113 - Path's raises if the folder is closed.
            continue
        try:
            if folder != config.state_dir:
                require_not_emptied(file)
            with closing(
                Store(folder, None, store.now, config.name, partial(adopt_unowned, config, None))
            ) as old:
                if hand_over(old, store):
                    log.info("Took over the unfinished work of %s.", file, extra={"event": "sweep"})
        except StoreGap:  # PostgreSQL is away, which is no fault of the file's.
            raise
        except StoreError as error:
            problems.append(
                f"Open leftovers and waiting notices cannot be taken over from {file}. If it cannot be "
                f"mended, remove the test items whose names have `cnr` in them, and delete the file.\n{error}"
            )
    if problems:
        report_trouble(config, None, _EARLIER_STORE, "\n".join(problems))
    else:
        resolve_trouble(config, None, _EARLIER_STORE)


def check_database_url(config: Config, store: Store) -> None:
    """For a service. One that loses the variable would start afresh on SQLite, and look well."""
    mark = config.state_dir / f"uses-postgresql-{digest(config.name)}"
    if store.is_shared:
        with suppress(OSError, StoreError):
            make_state_dir(config.state_dir)
            mark.touch()
    elif mark.exists():
        text = (
            f"{URL_VARIABLE} is no longer set, so the leftovers and notices in PostgreSQL are not attended to. "
            f"Set it again. To leave PostgreSQL, run `canarium sweep` with it until that exits 0, and delete {mark}."
        )
        report_trouble(config, None, _LOST_URL, text)
        return
    resolve_trouble(config, None, _LOST_URL)
