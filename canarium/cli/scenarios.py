import json
import os
from typing import TYPE_CHECKING, Any

import click

from canarium.cli.options import config_option, json_option
from canarium.cli.tables import print_table

if TYPE_CHECKING:
    from canarium.catalog.building import Catalog


@click.command("scenarios")
@json_option
@config_option
def command(as_json: bool, config: str | None) -> None:
    """List every scenario, with what it needs. With a config, its own scenarios are listed too."""
    from canarium.catalog.building import build_catalog
    from canarium.catalog.plugins import all_plugins
    from canarium.config.document import config_path, load_config

    has_config = config or os.environ.get("CANARIUM_CONFIG") or config_path().exists()
    loaded = load_config(config) if has_config else None
    catalog = build_catalog(all_plugins(), loaded, load_all=True)
    selected = {name for names in loaded.targets.values() for name in names} if loaded else set()
    entries = [_entry(catalog, name, name in selected) for name in catalog.declared]
    if as_json:
        click.echo(json.dumps({"scenarios": entries}, indent=2))
        return
    rows = [
        (e["id"], "yes" if e["selected"] else "no", f"{e['summary']} Needs: {e['needs']}".strip())
        for e in entries
    ]
    print_table("Scenarios", ("ID", "Selected", "What it proves, and what it needs"), rows)


def _entry(catalog: "Catalog", name: str, is_selected: bool) -> dict[str, Any]:
    from canarium.cli.starters import pages, starters

    scenario = catalog.scenarios.get(name)
    origin = catalog.origins.get(("scenario", name), "")
    is_built_in = (
        name in starters() and origin.startswith("canarium.") and not origin.endswith(".scenario_files")
    )
    descriptors = [catalog.descriptors[each] for each in scenario.descriptor_ids()] if scenario else []
    tool_types = sorted({kind for each in descriptors for kind in each.tool_types})
    fields = scenario.settings_model.model_fields if scenario else {}
    keys = [key for key, field in fields.items() if field.is_required()]
    needs = [
        *([starters()[name].needs] if is_built_in else []),
        *dict.fromkeys(
            f"the tool {each.tool}" if each.tool else f"a tool of type {' or '.join(each.tool_types)}"
            for each in descriptors
            if each.tool_types
        ),
        *([f"the {'keys' if keys[1:] else 'key'} {', '.join(keys)}"] if keys else []),
    ]
    described = scenario or catalog.declarations.get(name)
    return {
        "id": name,
        "summary": described.summary if described else "",
        "action_ids": list(catalog.declared[name]),
        "selected": is_selected,
        "built_in": is_built_in,
        "implemented": scenario is not None,
        "read_only": bool(scenario and scenario.read_only),
        "needs": ("; ".join(needs) or "Nothing") + "."
        if scenario
        else "steps or a plugin; it is only declared.",
        "tool_types": tool_types,
        "required_keys": keys,
        "documentation": pages([name])[0] if is_built_in else None,
    }
