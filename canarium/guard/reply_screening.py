"""What an agent may see of a call's reply, and the taint that it carries."""

import os
from dataclasses import dataclass
from functools import cached_property

from canarium.errors import DeniedByPolicy
from canarium.guard.checks import archives, credential_files, replies
from canarium.guard.checks.paths import Places
from canarium.guard.findings import Finding
from canarium.guard.marks import Mark
from canarium.guard.masking import words_from
from canarium.guard.payloads import texts_in
from canarium.guard.screening import Guard, Request
from canarium.guard.taint import Taint
from canarium.guard.trail import Trail


@dataclass(frozen=True)
class Reach:
    """Where a call may read files that it does not name."""

    request: Request
    places: Places

    @cached_property
    def is_command(self) -> bool:
        return Mark.COMMAND in self.request.marks.values()

    @cached_property
    def searched(self) -> list[str]:
        """The folders that it is given."""
        return replies.folders_among(self._paths, self._starts)

    @cached_property
    def own(self) -> list[str]:
        """Where its tool works, if that is known. A tool that is given no folder may well default to these."""
        return self._starts if any(self.request.folders) else []

    @cached_property
    def names_a_file(self) -> bool:
        return any(os.path.isfile(whole) for _, whole in replies.local_paths(self._paths, self._starts))  # noqa: PTH113

    @cached_property
    def _starts(self) -> list[str]:
        folders = [*self.request.folders, *self.request.left_in] or [None]
        return [os.path.join(self.places.cwd, folder or "") for folder in folders]  # noqa: PTH118

    @cached_property
    def _paths(self) -> list[str]:
        values, marks = self.request.values, self.request.marks
        paths = [value for name, value in values.items() if marks.get(name, Mark.READ_PATH) == Mark.READ_PATH]
        is_left_out = any(not values.get(name) for name, mark in marks.items() if mark == Mark.READ_PATH)
        if is_left_out or self.is_command:
            paths.append(".")  # The tool then starts where it likes.
        return replies.paths_among(texts_in(paths), self.places)


def screen_reply(
    guard: Guard, request: Request, taint: set[Taint], trail: Trail | None, reply: object
) -> set[Taint]:
    """Raise `DeniedByPolicy` if the caller may not see the reply. `taint` is what the request brought."""
    state_dir, reach = guard.config.state_dir, Reach(request, guard.inspector.places)
    folders = reach.searched or reach.own
    if not ((tokens := replies.kept_tokens(state_dir)) or folders):
        return set()
    text = replies.text_of(reply)
    # A command that searches the folder above the state folder has been given this taint.
    is_search = Taint.CREDENTIAL in taint if reach.is_command else bool(reach.searched)
    is_sealed = bool(folders) and archives.holds_archive(text)
    names: list[str] = []
    if is_sealed and not is_search and (contents := archives.contents_of(text)):  # It may be a document.
        text, names, is_sealed = f"{text}\n{contents.text}", contents.names, False
    if (
        any(token in text for token in tokens)
        or (folders and words_from(tokens, text))
        or replies.shows_state(text if is_search else "\n".join(names), state_dir)
        or (is_sealed and (is_search or not reach.names_a_file) and replies.holds_state(folders, state_dir))
    ):
        raise DeniedByPolicy(f"{Finding.STATE006.rule_id}: {Finding.STATE006.sentence}")
    is_tainted = is_sealed or any(map(credential_files.holds_keys, names))
    if not is_tainted and folders:
        is_tainted = _shows_credentials(guard, reach, trail or Trail(), text)
    return {Taint.SECRET, Taint.CREDENTIAL} if is_tainted else set()


def _shows_credentials(guard: Guard, reach: Reach, trail: Trail, text: str) -> bool:
    places, nearby = reach.places, credential_files.nearby(*reach.searched or reach.own)
    files = [*map(str, places.secret_files), *nearby]
    if not reach.searched:
        return credential_files.shows_keys(text, [*files, *trail.credential_files])
    trail.reach(nearby)
    named = credential_files.named_in(text, places)
    paths = [os.path.join(folder, path) for path in named for folder in (*reach.searched, str(places.cwd))]  # noqa: PTH118
    if guard.gateway.contains_own_secret(text) or credential_files.shows_values(text, [*paths, *files]):
        return True
    names_one = bool(named) or guard.config.path.name in text
    return names_one and guard.gateway.contains_secret(text)  # One that is gone, as in an old commit.
