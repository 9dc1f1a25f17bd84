"""The folders under examples/, made ready to run."""

import json
import os
import shutil
import subprocess
import sys
import tomllib

from tests.support.programs import ROOT


def copy_example(name, folder):
    return shutil.copytree(
        ROOT / "examples" / name, folder / name, ignore=shutil.ignore_patterns(".canarium")
    )


def canarium(folder, *arguments):
    command = [sys.executable, "-m", "canarium", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def run_example(folder):
    """The exit code of `canarium run`, and its runs by scenario."""
    done = canarium(folder, "run", "--direct", "--json", "--verbose")
    assert done.stdout, done.stderr
    return done.returncode, {run["scenario_id"]: run for run in json.loads(done.stdout)["runs"]}


def install_example_plugin(site):
    """Lay the package out as an installer would, and return a PYTHONPATH on which it is found."""
    source = ROOT / "examples" / "plugin"
    project = tomllib.loads((source / "pyproject.toml").read_text())["project"]
    package = project["name"].replace("-", "_")
    shutil.copytree(source / package, site / package)
    info = site / f"{package}-{project['version']}.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(
        f"Metadata-Version: 2.1\nName: {project['name']}\nVersion: {project['version']}\n"
    )
    lines = [
        line
        for group, entries in project["entry-points"].items()
        for line in (f"[{group}]", *(f"{name} = {target}" for name, target in entries.items()))
    ]
    (info / "entry_points.txt").write_text("\n".join(lines))
    return os.pathsep.join([str(site), os.environ["PYTHONPATH"]])
