"""Digests that tell whether the code or the config changed between two runs."""

import json
import os
import re
import sys
from collections.abc import Iterable
from hashlib import sha256
from importlib.metadata import version
from io import FileIO
from pathlib import Path

from cachetools.func import lru_cache

from canarium.actions.toolbox import Toolbox
from canarium.config.document import AlertSettings, Config
from canarium.config.scenario_keys import homes, overlay
from canarium.config.settings import secrets_in, table_at
from canarium.digests import digest
from canarium.evidence.verdicts import EvidenceKind
from canarium.runner.plans import Plan

_PACKAGE = Path(__file__).parents[1]
_ADDRESS = re.compile(r"homeserver|(\w+_)?(url|host|port)")


def code_revision(plan: Plan) -> str:
    """`CANARIUM_CODE_REVISION`, or Canarium's version and a digest of its source and the scenario's."""
    if given := os.environ.get("CANARIUM_CODE_REVISION"):
        return given
    module = sys.modules.get(plan.scenario.__module__) if plan.scenario else None
    own = getattr(module, "__file__", None)
    return _source_revision(Path(own) if own and not Path(own).is_relative_to(_PACKAGE) else None)


@lru_cache  # Not functools': runs start together, and would each do the work.
def _source_revision(plugin_file: Path | None) -> str:
    # Hundreds of files at every start, so without the cost of `pathlib` and of reading text.
    files = sorted(
        f"{folder}/{name}" for folder, _, names in os.walk(_PACKAGE) for name in names if name.endswith(".py")
    )
    if plugin_file and plugin_file.is_file():
        files.append(str(plugin_file))
    return f"{version('canarium')}+{digest(*map(_checksum, files))}"


def _checksum(path: str) -> str:
    with FileIO(path) as file:
        return sha256(file.readall()).hexdigest()


def config_revision(config: Config, tools: Toolbox, plan: Plan) -> str:
    """A digest of the settings that bear on this scenario, as written, with every secret left out."""
    written = config.written
    keys = {
        *type(plan.run_settings).model_fields,
        *(type(plan.settings).model_fields if plan.settings else ()),
    }
    keys -= AlertSettings.model_fields.keys()
    own = overlay(table_at(written, *home) for home in homes(plan.scenario_id, plan.profile))
    hidden = {key for key, value in (plan.settings or ()) if any(secrets_in(value))}
    parts: list[object] = [plan.scenario.revision if plan.scenario else ""]
    parts.append({key: own[key] for key in keys - hidden if key in own})
    parts += [table_at(written, "profiles", name) for name in config.included(plan.profile)]
    if plan.evidence_kind == EvidenceKind.SECURITY_ASSURANCE:
        guard = config.guard
        parts += [guard.approval_expiry, guard.gateway, guard.packages.get("min_age")]
    for name in plan.tools:
        hidden = {key for key, value in tools[name] if any(secrets_in(value))}
        table = {key: value for key, value in table_at(written, "tools", name).items() if key not in hidden}
        # Some services take their key in the address's query.
        parts.append(table | {"url": str(table.get("url")).partition("?")[0]})
    return digest(json.dumps(parts, sort_keys=True, default=str))


def tool_revisions(config: Config, names: Iterable[str]) -> dict[str, str]:
    """For each tool, a digest of where it points. A pass says nothing of a tool that was pointed elsewhere."""

    def destination(name: str) -> str:
        written, filled = (table_at(document, "tools", name) for document in (config.written, config.filled))
        # A reference in any of these, or an address's query, may be a password that a digest would not hide.
        where = {key: written.get(key) for key in ("type", "command", "args", "username")}
        where |= {
            key: str(value).partition("?")[0] for key, value in filled.items() if _ADDRESS.fullmatch(key)
        }
        return digest(json.dumps(where, sort_keys=True, default=str))

    return {name: destination(name) for name in names}
