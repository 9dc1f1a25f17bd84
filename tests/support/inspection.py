"""An inspector over a throwaway home and project. Commands are only ever inspected, never run."""

from datetime import UTC, datetime

from canarium.guard.inspection import Inspector, Mark, Places
from canarium.guard.packages.index import Releases


class OldReleases:
    def releases(self, ecosystem, name, deadline):
        return Releases({"1.0.0": datetime(2020, 1, 1, tzinfo=UTC)}, {"latest": "1.0.0"})


class Project:
    def __init__(self, root):
        self.home = root / "home"
        self.folder = self.home / "project"
        self.state = self.folder / ".canarium"
        for path in (self.state, self.folder / "build", self.folder / "node_modules" / ".bin"):
            path.mkdir(parents=True)
        for name in (".canarium/evidence.db", "canarium.toml", ".env", "../.bashrc", "node_modules/.bin/tsc"):
            (self.folder / name).touch()
        (self.folder / "shortcut").symlink_to(self.state)
        (self.folder / "notes.txt").symlink_to(self.folder / ".env")
        (self.folder / "settings").symlink_to(self.folder / "canarium.toml")
        self.places = Places(self.state, self.folder / "canarium.toml", self.home, self.folder)
        self.inspector = Inspector(self.places, index=OldReleases())

    def rules(self, value, mark=Mark.COMMAND):
        return {finding.rule_id for finding in self.inspector.inspect([(mark, value)])}
