"""The notebook actions."""

import uuid
from functools import partial
from typing import Any

from pydantic import Field

from canarium.actions.descriptors import Access, Arguments, HostActionDescriptor
from canarium.actions.session import Call
from canarium.config.settings import Text
from canarium.errors import VerificationFailed
from canarium.providers.jupyter.client import JupyterClient, Kernel
from canarium.providers.jupyter.trash import purging


class AtPath(Arguments):
    path: str


class NewKernel(AtPath):
    name: Text


class OneSession(Arguments):
    session_id: Text


class Code(Arguments):
    kernel_id: Text
    code: Text


class Deleted(Arguments):
    kernel_id: Text
    stem: str = Field(pattern=r"^[\w-]+$", description="The notebook's name, without its folder and ending.")


class NewNotebook(AtPath):
    code: Text
    printed: str


class Markdown(AtPath):
    text: Text


def start_kernel(call: Call, new: NewKernel) -> Kernel:
    return call.connect(JupyterClient).start_kernel(new.name, new.path)


def execute_cell(call: Call, cell: Code) -> str:
    from canarium.providers.jupyter.channels import execute

    return execute(call.connect(JupyterClient), cell.kernel_id, cell.code, call.deadline)


def purge_trash(call: Call, deleted: Deleted) -> None:
    from canarium.providers.jupyter.channels import execute

    # A kernel that hangs must leave time to stop it.
    deadline = call.deadline.within(call.deadline.left / 2)
    execute(call.connect(JupyterClient), deleted.kernel_id, purging(deleted.stem), deadline)


def save_notebook(call: Call, new: NewNotebook) -> None:
    output = {"output_type": "stream", "name": "stdout", "text": new.printed}
    cells = [_cell("code", new.code) | {"execution_count": 1, "outputs": [output]}]
    call.connect(JupyterClient).save(
        new.path, {"nbformat": 4, "nbformat_minor": 5, "metadata": {}, "cells": cells}
    )


def add_markdown(call: Call, markdown: Markdown) -> None:
    client = call.connect(JupyterClient)
    if (notebook := client.read(markdown.path)) is None:
        raise VerificationFailed("The server accepted the notebook, but does not have it.")
    client.save(markdown.path, notebook | {"cells": [*notebook["cells"], _cell("markdown", markdown.text)]})


def _cell(kind: str, source: str) -> dict[str, Any]:
    return {"id": uuid.uuid4().hex, "cell_type": kind, "source": source, "metadata": {}}


_read = partial(HostActionDescriptor, tool_types=("jupyter",), access=Access.READ)
_create = partial(_read, access=Access.WRITE)
_change = partial(_create, creates=False)

DESCRIPTORS = [
    _create(
        id="notebook.kernel.start",
        request="POST /api/sessions",
        summary="Start a kernel for a notebook.",
        handler=start_kernel,
        arguments=NewKernel,
        makes="kernel",
    ),
    _read(
        id="notebook.kernel.list",
        request="GET /api/sessions",
        summary="List the running kernels.",
        handler=lambda call, _: call.connect(JupyterClient).kernels(),
    ),
    _change(
        id="notebook.kernel.stop",
        request="DELETE /api/sessions/${session_id}",
        summary="Stop a session's kernel.",
        handler=lambda call, one: call.connect(JupyterClient).stop_kernel(one.session_id),
        arguments=OneSession,
    ),
    _change(
        id="notebook.cell.execute",
        request="GET /api/kernels/${kernel_id}/channels",
        summary="Run code in a kernel.",
        handler=execute_cell,
        arguments=Code,
    ),
    _change(
        id="notebook.markdown.add",
        request="PUT /api/contents/${path}",
        summary="Add a Markdown cell to a notebook.",
        handler=add_markdown,
        arguments=Markdown,
    ),
    _create(
        id="notebook.file.save",
        request="PUT /api/contents/${path}",
        summary="Save a cell and its output as a notebook.",
        handler=save_notebook,
        arguments=NewNotebook,
        makes="notebook",
    ),
    _read(
        id="notebook.file.read",
        request="GET /api/contents/${path}",
        summary="Read a notebook.",
        handler=lambda call, at: call.connect(JupyterClient).read(at.path),
        arguments=AtPath,
    ),
    _read(
        id="notebook.file.list",
        request="GET /api/contents/${folder}",
        summary="List a folder.",
        handler=lambda call, at: call.connect(JupyterClient).paths(at.path),
        arguments=AtPath,
    ),
    _change(
        id="notebook.file.delete",
        request="DELETE /api/contents/${path}",
        summary="Delete a notebook.",
        handler=lambda call, at: call.connect(JupyterClient).delete(at.path),
        arguments=AtPath,
    ),
]

PURGE = _change(
    id="notebook.trash.purge",
    request="GET /api/kernels/${kernel_id}/channels",
    summary="Have a kernel remove a deleted notebook from its machine's trash.",
    handler=purge_trash,
    arguments=Deleted,
)
