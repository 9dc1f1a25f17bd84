"""On PYTHONPATH, this disables one safeguard in `serve`, its workers and all of their processes."""

import os
import runpy
import sys
from pathlib import Path

ROOT = Path(__file__).parents[4]

runpy.run_path(str(ROOT / "tests/support/loopback/sitecustomize.py"))
if {"canarium", "canarium.service.template"} & set(sys.orig_argv):
    sys.path.insert(0, str(ROOT))
    from benchmarks.fault_campaign import safeguards

    getattr(safeguards, os.environ["CAMPAIGN_WITHOUT"])().start()
