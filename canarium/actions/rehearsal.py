"""The real dispatch and the configured guard, in front of handlers and a store that are not the live ones."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from canarium.actions.descriptors import HostActionDescriptor
from canarium.actions.dispatch import Dispatcher
from canarium.evidence.store import Clock, Store

if TYPE_CHECKING:
    from canarium.guard.cop import Reviewer
    from canarium.guard.packages.index import PackageIndex


@contextmanager
def rehearsal(
    live: Dispatcher,
    descriptors: Iterable[HostActionDescriptor],
    *,
    reviewer: "Reviewer | None" = None,
    index: "PackageIndex | None" = None,
    clock: Clock | None = None,
) -> Iterator[Dispatcher]:
    """A dispatcher that knows only `descriptors`. Its approvals, notices and audit vanish with the block.

    `reviewer` and `index` stand in for the configured Cop and package indexes; left out, those are used.
    """
    catalog = replace(live.catalog, descriptors={descriptor.id: descriptor for descriptor in descriptors})
    guard = replace(live.guard, reviewer=reviewer, index=index)
    with (
        TemporaryDirectory(prefix="canarium-") as folder,
        closing(Store(Path(folder), clock=clock or live.store.now)) as store,
    ):
        yield replace(live, catalog=catalog, guard=guard, store=store)
