"""Imported once by the process that workers fork from, which spares each of them seconds of start-up."""

import gc
import pkgutil
from importlib import import_module

from apprise import Apprise
from sqlalchemy.orm import configure_mappers

for package in ("canarium.actions", "canarium.clients", "canarium.providers", "canarium.runner"):
    for module in pkgutil.walk_packages(import_module(package).__path__, f"{package}."):
        import_module(module.name)
for name in (
    "alembic.command", "benchmarks.fault_campaign.workers", "canarium.cli.progress", "canarium.cli.run",
    "canarium.guard.cop", "canarium.guard.gateway", "psutil", "psycopg",
    "sqlalchemy.dialects.postgresql.psycopg", "sqlalchemy.dialects.sqlite",
):  # fmt: skip
    import_module(name)
Apprise().add("json://127.0.0.1")
configure_mappers()
gc.freeze()
