"""One round of telling: raise what has come due, and send all that is waiting."""

from canarium.alerts.journal_sending import send_journals
from canarium.alerts.outbox_sending import send_outbox
from canarium.alerts.raising import raise_due
from canarium.alerts.trouble import review_trouble
from canarium.config.document import Config
from canarium.evidence.leftovers import Pair
from canarium.evidence.store import Store


def deliver_notices(config: Config, store: Store, pair: Pair | None = None) -> int:
    """Returns how many stay undelivered.

    With `pair`, other scenarios' alarms are left to the sweeps. In an outage every run would go through them all.
    """
    review_trouble(config, store)
    raise_due(config, store, pair)
    return send_outbox(config, store)


def send_waiting(config: Config, store: Store) -> int:
    """Raises and ends nothing, so it is safe on a config whose selection may be mistyped."""
    send_journals(config, store.now())
    return send_outbox(config, store)
