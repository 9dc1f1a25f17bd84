"""A plugin that overrides `cleanup` is held to the same promises."""

import pytest

from canarium import Access, Finder, NotProvenGone, ProviderError


def by_the_manual(self, run):
    if run.call("shelf.item.has", tag=run.tag):
        run.saw(run.tag)
        run.call("shelf.item.take", tag=run.tag)
    if run.call("shelf.item.has", tag=run.tag):
        raise NotProvenGone


def sees_and_keeps(self, run):
    run.saw(run.tag)


def never_looks_again(self, run):
    run.saw(run.tag)
    run.call("shelf.item.take", tag=run.tag)


@pytest.fixture
def own(canary, shelf):
    def with_cleanup(cleanup):
        shelf.scenario.find, shelf.scenario.cleanup = Finder.find, cleanup
        return canary

    return with_cleanup


def test_one_that_follows_the_manual_passes(own, shelf):
    canary = own(by_the_manual)
    assert (canary.run().outcome, shelf.items, canary.leftovers()) == ("passed", set(), [])


@pytest.mark.parametrize(
    "cleanup", [lambda self, run: None, lambda self, run: False, sees_and_keeps, never_looks_again]
)
def test_one_that_proves_nothing_fails_and_its_item_stays_on_record(own, shelf, cleanup):
    shelf.descriptors[2] = shelf._descriptor("take", shelf.descriptors[2].access, lambda tag: None)
    canary = own(cleanup)
    assert canary.run().outcome == "cleanup_failed"
    canary.advance(days=1)
    canary.run()
    canary.advance(days=1)
    assert [left.state for left in canary.sweep().still_open] == ["exists"] * 2


def test_its_lost_write_closes_only_once_it_has_seen_a_later_item(own, shelf):
    canary = own(by_the_manual)
    shelf.before["put"] = ProviderError()
    canary.run()
    shelf.before.clear()
    canary.advance(days=1)
    assert len(canary.sweep().still_open) == 1
    canary.run()
    assert canary.leftovers() == []


def test_an_override_can_build_on_the_inherited_one(canary, shelf):
    inherited = shelf.scenario.cleanup
    shelf.scenario.cleanup = lambda self, run: shelf.log.append("first") or inherited(self, run)
    assert (canary.run().outcome, "first" in shelf.log, shelf.items) == ("passed", True, set())


def test_a_late_twin_is_removed_by_the_next_run(own, shelf):
    canary = own(by_the_manual)
    shelf.before["take"] = lambda: taken.extend(shelf.items)
    taken = []
    assert canary.run().outcome == "passed"
    shelf.items.add(taken[0])
    assert (canary.run().outcome, shelf.items, canary.leftovers()) == ("passed", set(), [])


def test_one_stale_answer_does_not_cover_up_an_ignored_delete(own, shelf):
    answers = iter([True, True, False])
    shelf.descriptors[1] = shelf._descriptor("has", Access.READ, lambda tag: next(answers, True))
    shelf.descriptors[2] = shelf._descriptor("take", Access.WRITE, lambda tag: None)
    canary = own(by_the_manual)
    assert (canary.run().outcome, len(canary.leftovers())) == ("cleanup_failed", 1)


def test_a_sweep_in_which_it_asks_the_service_nothing_closes_nothing(own, shelf):
    shelf.before["take"] = ProviderError()
    assert own(by_the_manual).run().outcome == "cleanup_failed"
    assert len(own(lambda self, run: None).sweep().still_open) == 1


def deletes_unseen(self, run):
    run.saw(run.tag)
    run.call("shelf.item.take", tag=run.tag)
    run.eventually(lambda: not run.call("shelf.item.has", tag=run.tag))


def needs_its_note(self, run):
    by_the_manual(self, run)
    assert run.was_verified and run.items_seen


def waits_for_its_item(self, run):
    run.eventually(lambda: run.call("shelf.item.has", tag=run.tag), within=600)
    by_the_manual(self, run)


@pytest.mark.parametrize("cleanup", [deletes_unseen, needs_its_note, waits_for_its_item])
def test_asking_it_again_neither_deletes_nor_fails_a_run(own, shelf, cleanup):
    canary = own(cleanup)
    assert [canary.run().outcome for _ in range(3)] == ["passed"] * 3
    assert (shelf.log.count("take"), canary.leftovers()) == (3, [])
    assert not any(step.error_class for step in canary.runs()[0].steps)
