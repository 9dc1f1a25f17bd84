"""One look for one kind of item, and whether its answer can be believed."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from canarium.errors import ActionError, UnexpectedReply
from canarium.scenarios.finding import Finder, Item, as_item
from canarium.scenarios.forms import Form, has_gone_blank, is_working, marks_of, refusal_form, says_not_found
from canarium.scenarios.run import Run

MAX_ITEMS = 1000

_NOT_AS_BEFORE = (
    "The search answered with an error message, or in another form than when it worked, so it proves nothing. "
    "Look for an expired session or a changed API."
)
_AN_ERROR = "The search answered with an error message, so nothing was written. Look for an expired session."
_BLANK = (
    "The search answered with an empty reply, which it did not in earlier runs, so nothing was written. "
    "Look for a broken gateway. If the service now says 'none' that way, edit `find`, which makes it learn afresh."
)


@dataclass(frozen=True)
class Look:
    at: datetime
    found: list[tuple[Item, Any]]
    """Each item, and what `find` gave for it."""
    forms: list[Form]
    refusal: ActionError | None = None
    """The service's word that the container does not exist."""

    @property
    def marks(self) -> set[str]:
        return marks_of(self.forms)

    @property
    def hides_tag(self) -> bool:
        return any(form.hides_tag for form in self.forms)

    def require_no_error(self) -> None:
        if any(form.is_error for form in self.forms):
            raise UnexpectedReply(_AN_ERROR)

    def require_not_blank(self, known: Collection[str]) -> None:
        if not self.found and any(has_gone_blank(form, known) for form in self.forms):
            raise UnexpectedReply(_BLANK)

    def works(self, known: Collection[str]) -> bool:
        """`known` holds the marks of the same search's answers when it worked, if any were kept."""
        if known:
            return all(is_working(form, known) for form in self.forms)
        return not (self.refusal or any(form.alarms for form in self.forms))

    def require_working(self, known: Collection[str]) -> None:
        if not self.works(known):
            raise self.refusal or UnexpectedReply(_NOT_AS_BEFORE)


def look(run: Run, finder: Finder, earlier_tag: str | None = None) -> Look:
    at, forms = run.state.ledger.now(), list[Form]()
    run.forms, run.earlier_tag = forms, earlier_tag
    try:
        given = finder.find(run)
        if given is None or isinstance(given, bool | str):
            raise TypeError("find() must return a list of items, or of their IDs")
        found = {item.id: (item, each) for each in given for item in [as_item(each)]}
    except ActionError as error:
        if not says_not_found(error):
            raise
        run.state.log.excuse()
        return Look(at, [], [refusal_form(error)], error)
    finally:
        run.forms, run.earlier_tag = None, None
    if len(found) > MAX_ITEMS:
        raise UnexpectedReply(f"The search matches more than {MAX_ITEMS:,} items, so none was deleted.")
    return Look(at, list(found.values()), forms)
