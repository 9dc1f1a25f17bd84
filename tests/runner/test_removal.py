"""A plugin's `remove` that takes more than one write."""

import pytest

from canarium import Presence, ProviderError


@pytest.mark.parametrize(("presence", "outcome"), [(None, "cleanup_failed"), (Presence.GONE, "passed")])
def test_an_item_that_the_first_write_hid_is_not_gone_when_the_second_fails(canary, shelf, presence, outcome):
    def hide_then_purge(self, run, item):
        run.call("shelf.item.take", tag=item)
        shelf.before["take"] = ProviderError(status=503)
        run.call("shelf.item.take", tag=item)

    shelf.scenario.remove, shelf.scenario.recheck = hide_then_purge, lambda *_: presence
    canary.configure(cleanup_attempts=2)
    assert (canary.run().outcome, len(canary.leftovers())) == (outcome, outcome != "passed")
