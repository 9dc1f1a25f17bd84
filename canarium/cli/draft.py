import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from canarium.cli.name_values import name_values
from canarium.cli.options import config_option, json_option, verbose_option

if TYPE_CHECKING:
    from canarium.config.document import Config
    from canarium.drafting.drafts import Draft
    from canarium.drafting.operations import Operation
    from canarium.drafting.survey import Survey
    from canarium.drafting.writing import DraftFile

_COLOURS = {"passed": "green", "failed": "red", "sensitive": "yellow", "needs_input": "yellow"}


@click.command("draft")
@click.argument("tool")
@click.option(
    "--spec", metavar="FILE_OR_PATH", help="The OpenAPI document. [default: the usual paths on the tool]"
)
@click.option(
    "--var",
    "given",
    metavar="NAME=VALUE",
    multiple=True,
    callback=name_values,
    help="A value that a draft needs.",
)
@click.option(
    "--only", metavar="PATTERN", multiple=True, help="Only the drafts whose ID matches, as in '*.label'."
)
@click.option(
    "--try", "tries", is_flag=True, help="Run each ready draft, and mend it. This writes to the service."
)
@click.option(
    "--profile", metavar="P", help="The target to try them on. [default: the first that has the tool]"
)
@click.option(
    "--output", metavar="FILE", type=click.Path(path_type=Path), help="[default: TOOL.scenarios.yaml]"
)
@click.option(
    "--dry-run", is_flag=True, help="Write no file: only list the drafts, and what is uncovered and why."
)
@json_option
@verbose_option
@config_option
def command(
    tool: str,
    spec: str | None,
    given: dict[str, str],
    only: tuple[str, ...],
    tries: bool,
    profile: str | None,
    output: Path | None,
    dry_run: bool,
    as_json: bool,
    verbose: bool,
    config: str | None,
) -> None:
    """Write scenarios for TOOL from its OpenAPI document, or from an MCP server's list of tools.

    Nothing is written to the service without --try. With it, exits 0 if every draft that it ran passed.
    """
    from canarium.config.document import load_config
    from canarium.drafting.survey import Brief, survey, to_try
    from canarium.drafting.writing import DraftFile

    if tries and dry_run:
        raise click.UsageError("Give --try or --dry-run, one at a time.")
    loaded = load_config(config)
    found = survey(loaded, Brief(tool, spec, given, only, output, profile, not dry_run, tries))
    file = DraftFile(found.path, found.drafts) if found.drafts and not dry_run else None
    chosen = to_try(found.drafts, only) if tries else []
    say = _Voice(as_json)
    for draft in found.drafts:
        if draft not in chosen:
            say.draft(draft)
    is_well = _try(loaded, found, file, chosen, say, verbose) if file and chosen else not tries
    drafts = file.drafts if file else found.drafts
    uncovered = found.drafter.uncovered(drafts, found.covered, found.failing)
    if not drafts and (senders := sorted(set().union(*found.covered.values()))):
        say(f"What these scenarios do is not drafted again: {', '.join(senders)}.")
    _close(say, loaded, file, drafts, uncovered, lists_uncovered=dry_run or not drafts, tries=tries)
    if as_json:
        report = {
            "file": file and str(file.path),
            "drafts": [
                {"id": d.id, "status": d.status, "needs": d.needs, "reason": d.reason} for d in drafts
            ],
            "uncovered": [{"operation": str(each), "reason": reason} for each, reason in uncovered.items()],
        }
        click.echo(json.dumps(report, indent=2))
    sys.exit(0 if is_well else 1)


class _Voice:
    def __init__(self, to_stderr: bool) -> None:
        from canarium.cli.progress import Lines

        self._lines = Lines(verbose=False, to_stderr=to_stderr)

    def __call__(self, text: str = "") -> None:
        self._lines.say(text)

    def draft(self, draft: "Draft") -> None:
        from canarium.cli.tables import printable

        status = click.style(f"{draft.status:<12}", fg=_COLOURS.get(draft.status))
        mended = "Mended." if draft.recipe.lessons.notes and draft.status == "passed" else ""
        needs = f" It needs {', '.join(draft.needs)}." if draft.needs and draft.status == "sensitive" else ""
        self(f"{status} {draft.id}  {printable(draft.reason or mended)}{needs}".rstrip())


def _try(
    config: "Config", found: "Survey", file: "DraftFile", chosen: list["Draft"], say: _Voice, verbose: bool
) -> bool:
    from canarium.cli.progress import Lines
    from canarium.drafting.trial import MAX_RUNS, Trial
    from canarium.runner.lifecycle import RunOptions
    from canarium.runner.progress import Progress
    from canarium.runner.signals import cancel_on_signals

    say(f"Trying these on {found.drafter.tool}, in the profile {found.profile}, one at a time:")
    for draft in chosen:
        say(f"  {draft.id}: {draft.summary}")
    say(f"Each makes real changes and removes them. One that fails is mended, in up to {MAX_RUNS} runs.")
    with cancel_on_signals() as cancellation:
        progress = Lines(verbose=True, to_stderr=True) if verbose else Progress()
        options = RunOptions(cancellation=cancellation, progress=progress)
        trial = Trial(config, found.profile, found.drafter, file, options, say.draft)
        leftovers = trial.run(chosen)
    if trial.stopped_by:
        say(f"The other drafts were not tried. {trial.stopped_by}")
    for left in leftovers:
        what = (
            "is still on the service"
            if left.state == "exists"
            else "was refused or never seen, and may exist"
        )
        say(f"{'leftover':<12} {left.scenario_id}  {left.tag} {what}.")
    if leftovers:
        say("`canarium sweep` and `serve` go on cleaning up after these, even if you delete the drafts.")
    tried = {draft.id for draft in chosen}
    return all(draft.status == "passed" for draft in file.drafts if draft.id in tried)


def _close(
    say: _Voice,
    config: "Config",
    file: "DraftFile | None",
    drafts: Sequence["Draft"],
    uncovered: "dict[Operation, str]",
    *,
    lists_uncovered: bool,
    tries: bool,
) -> None:
    from canarium.drafting.words import one_line

    for operation, reason in uncovered.items() if lists_uncovered else ():
        say(f"{'uncovered':<12} {one_line(str(operation), 200)}  {one_line(reason, 400)}")
    where = "" if lists_uncovered else " --dry-run or --json says why."
    say(f"\nWrite operations without a canary: {len(uncovered)}.{where if uncovered else ''}")
    if file is None:
        say(f"Drafts: {len(drafts)}. No file was written.")
        return
    say(f"Wrote {file.path}.")
    if needs := sorted({name for draft in drafts if draft.status == "needs_input" for name in draft.needs}):
        again = f"delete the file and draft again with --var {needs[0]}=VALUE"
        say(f"Some drafts need a value. Set it in their `vars`, or {again}.")
    if ids := [draft.id for draft in drafts if draft.status == ("passed" if tries else "ready")]:
        if not tries:
            say(
                "Next, repeat this command with --try. That runs the ready drafts, and mends those that fail."
            )
        how = "adopt those that passed" if tries else "adopt them untried"
        say(f"To {how}, {_settings_to_adopt(config, file.path, ids)}")
    elif tries and not any(draft.status == "failed" for draft in drafts):
        say("No draft was tried to the end.")


def _settings_to_adopt(config: "Config", path: Path, ids: Sequence[str]) -> str:
    """With what the config has already, since TOML takes each key once."""
    from canarium.config.settings import table_at

    written = table_at(config.written, "canary")
    files, selected = (
        list(value) if isinstance(value := written.get(key), list) else []
        for key in ("scenario_files", "scenario_ids")
    )
    if not config.canary.lists(path):
        files.append(os.path.relpath(path, config.path.parent))
    has_either = "scenario_files" in written or "scenario_ids" in written
    replacing = ", in place of any lines with these keys" if has_either else ""
    return "\n".join(
        [
            f"add these to [canary] in {config.path.name}{replacing}:\n",
            f"scenario_files = {json.dumps(files, ensure_ascii=False)}",
            "scenario_ids = [",
            *(f'  "{name}",' for name in dict.fromkeys([*selected, *ids])),
            "]",
        ]
    )
