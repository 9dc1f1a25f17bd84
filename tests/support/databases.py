"""Run a test on each evidence store."""

import uuid

import pytest

from tests.support.postgres import postgres_server


@pytest.fixture(scope="session")
def evidence_postgres_port():
    with postgres_server() as port:
        yield port


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, monkeypatch):
    """None for SQLite, or a new PostgreSQL database, to which CANARIUM_DATABASE_URL then points."""
    if request.param == "sqlite":
        return None
    import psycopg

    server = f"postgresql://postgres@127.0.0.1:{request.getfixturevalue('evidence_postgres_port')}"
    name = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
        connection.execute(f"ALTER DATABASE {name} SET timezone = 'Asia/Kolkata'")
    monkeypatch.setenv("CANARIUM_DATABASE_URL", f"{server}/{name}")
    return f"{server}/{name}"
