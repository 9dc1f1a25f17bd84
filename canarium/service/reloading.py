"""The last good config of a service, replaced whenever an edit leaves a usable one."""

import logging
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from canarium.alerts.trouble import report_trouble, resolve_trouble, resolve_unloaded
from canarium.clients.deadline import Cancellation, Deadline
from canarium.config.document import Config, config_path, load_config
from canarium.errors import CanariumError
from canarium.logs import describe
from canarium.runner.assembly import Assembly
from canarium.service.warm import WarmPool

WRITING_SECONDS = 0.5
"""How long an editor, or a checkout, is given to finish."""
RETRY_SECONDS = 30

Stamps = dict[Path, tuple[int, ...]]

log = logging.getLogger(__name__)


class LiveConfig:
    """`assembly` and `pool` hold the same config, here and in the warm processes. One thread calls `refresh`."""

    pool: WarmPool

    def __init__(self, path: str | Path | None, cancellation: Cancellation) -> None:
        """Raises unless the config and its store can be used."""
        self._path, self._cancellation = config_path(path), cancellation
        self._seen = stamps([self._path])
        self.assembly = self._checked()
        with self.assembly.store.read():
            pass
        self._is_loading = True
        self._failures = 0
        self._retry = Deadline(0)

    @property
    def is_ready(self) -> bool:
        """Runs wait for a reload, since the secret that was just replaced may no longer work."""
        return self.pool.is_ready and not self._is_loading

    def start(self) -> None:
        """Once the environment names Prefect's server, since the warm processes inherit it."""
        self.pool = WarmPool(self._path)

    def refresh(self) -> bool:
        """Load the config again if one of its files has changed, or its template has died. True if it was."""
        if self._is_loading:
            self._wait_for_first_pool()
        is_edited = stamps(self._seen) != self._seen
        if not (is_edited or ((self._failures or not self.pool.is_ready) and self._retry.left <= 0)):
            return False
        self._is_loading = is_edited or self._failures == 1
        try:
            Deadline(60, self._cancellation).sleep(WRITING_SECONDS)
            self._load()
        except Exception as error:
            # The first failure may be that of a file caught half written.
            self._failures += 1
            self._retry = Deadline(RETRY_SECONDS if self._failures > 1 else 0)
            if self._failures > 1:
                runs = (
                    "The last good one runs on."
                    if self.pool.is_ready
                    else "Nothing can run until it is mended."
                )
                text = f"The edited config cannot be used. {runs}\n{describe(error)}"
                report_trouble(self.assembly.config, self.assembly.store, "config", text)
            return False
        finally:
            self._is_loading = False
        self._failures = 0
        log.info(
            "Loaded the edited config." if is_edited else "Loaded the config again.",
            extra={"event": "reload"},
        )
        self._end_trouble()
        return True

    def _end_trouble(self) -> None:
        resolve_trouble(self.assembly.config, self.assembly.store, "config")
        resolve_unloaded(self.assembly.config)

    def _wait_for_first_pool(self) -> None:
        with suppress(CanariumError):  # It is loaded again, and that failure is told.
            self.pool.wait(self._cancellation)
            self._end_trouble()
        self._is_loading = False

    def _checked(self) -> Assembly:
        """Each file is stamped before it is read, so that an edit made meanwhile is seen."""
        self._seen = stamps(self._seen)
        config = load_config(self._path)
        # A file that only a broken config names is watched too, since mending it mends the config.
        self._seen = stamps(_files(config)) | self._seen
        try:
            assembly = Assembly(config)
            assembly.check()
        finally:
            self._seen = stamps(_files(config)) | self._seen
        return assembly

    def _load(self) -> None:
        assembly = self._checked()
        config, pool = assembly.config, WarmPool(self._path)
        try:
            pool.wait(self._cancellation)
        except BaseException:
            pool.retire()
            raise
        (previous, old_pool), self.assembly, self.pool = (self.assembly, self.pool), assembly, pool
        self._seen = {path: self._seen[path] for path in _files(config)}
        old_pool.retire()
        if previous.config.name != config.name:
            resolve_trouble(previous.config, previous.store, "config")
        previous.store.close()


def stamps(paths: Iterable[Path]) -> Stamps:
    found: Stamps = dict.fromkeys(paths, ())
    for path in found:
        with suppress(OSError, ValueError):
            status = path.stat()
            found[path] = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return found


def _files(config: Config) -> list[Path]:
    rules = [config.guard.rule_file] if config.guard.rule_file else []
    return [config.path, *config.canary.scenario_files, *config.references.files, *rules]
