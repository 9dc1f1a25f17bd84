"""A plugin's `remove` that takes more than one write."""

from dataclasses import replace

import pytest

from canarium import Presence, ProviderError
from tests.support.shelf import Shelf


@pytest.mark.parametrize(("presence", "outcome"), [(None, "cleanup_failed"), (Presence.GONE, "passed")])
def test_an_item_that_the_first_write_hid_is_not_gone_when_the_second_fails(canary, shelf, presence, outcome):
    def hide_then_purge(self, run, item):
        run.call("shelf.item.take", tag=item)
        shelf.before["take"] = ProviderError(status=503)
        run.call("shelf.item.take", tag=item)

    shelf.scenario.remove, shelf.scenario.recheck = hide_then_purge, lambda *_: presence
    canary.configure(cleanup_attempts=2)
    assert (canary.run().outcome, len(canary.leftovers())) == (outcome, outcome != "passed")


@pytest.mark.parametrize("broken", ["", {"items": [{"error": "shard down"}]}])
def test_a_lenient_find_does_not_turn_a_broken_result_into_absence(tmp_path, broken):
    shelf = Shelf()

    def listing(call, item):
        return broken if "take" in shelf.log else {"items": list(shelf.items & {item.tag})}

    shelf.descriptors[1] = replace(shelf.descriptors[1], handler=listing)
    shelf.scenario.find = lambda _, run: [run.tag] * (run.tag in str(run.call("shelf.item.has", tag=run.tag)))
    assert shelf.harness(tmp_path).run().outcome == "cleanup_failed"


@pytest.mark.parametrize(
    ("reshape", "outcome"),
    [
        (lambda tag: {"items": [{"name": tag}]}, "cleanup_failed"),
        (lambda tag: {"data": {"items": [{"title": tag}]}}, "cleanup_failed"),
        (lambda tag: {"items": [{"name": tag, "can_delete": True}]}, "cleanup_failed"),
        (lambda tag: {"items": [{"name": tag, "deleted": False}]}, "cleanup_failed"),
        (lambda tag: {"items": [{"title": tag, "reason": f"Closed {tag}"}]}, "passed"),
        (lambda tag: [{"title": tag}], "cleanup_failed"),
        (lambda tag: f"title: {tag}", "cleanup_failed"),
        (lambda tag: {"items": [], "query": tag, "message": f"Nothing matches {tag}"}, "passed"),
        (lambda tag: {"items": [], "trash": [{"title": tag}]}, "passed"),
        (lambda tag: {"items": [{"name": tag, "deleted": True}]}, "passed"),
        (lambda tag: {"items": [{"title": tag, "state": "closed"}]}, "passed"),
        (lambda tag: {"items": [{"name": f"{tag}2"}]}, "passed"),
    ],
)
def test_a_lenient_find_does_not_overlook_the_item_in_a_new_place(tmp_path, reshape, outcome):
    shelf = Shelf()

    def listing(call, item):
        entries = [{"title": tag, "can_delete": True} for tag in shelf.items]
        return reshape(item.tag) if "take" in shelf.log else {"items": entries}

    def find(_, run):
        result = run.call("shelf.item.has", tag=run.tag)
        entries = result.get("items", []) if isinstance(result, dict) else []
        return [run.tag for entry in entries if entry == {"title": run.tag, "can_delete": True}]

    shelf.descriptors[1], shelf.scenario.find = replace(shelf.descriptors[1], handler=listing), find
    assert shelf.harness(tmp_path).run().outcome == outcome


def test_a_plugin_that_signs_in_by_itself_may_have_changed_account(canary, shelf):
    del shelf.scenario.locate
    shelf.before["take"] = ProviderError(status=500)
    assert canary.run().outcome == "cleanup_failed"
    (tag,) = shelf.items
    shelf.items.clear()
    shelf.before.clear()
    assert [left.error_class for left in canary.sweep().still_open] == ["TargetChanged"]
    shelf.items.add(tag)
    assert (canary.sweep().still_open, shelf.items) == ([], set())
