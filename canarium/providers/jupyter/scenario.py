from dataclasses import dataclass
from posixpath import basename, join

from canarium.errors import ActionError, NotProvenGone, VerificationFailed
from canarium.providers.jupyter.actions import DESCRIPTORS, PURGE
from canarium.providers.jupyter.settings import NotebookSettings
from canarium.providers.jupyter.trash import NOTE_CHECKPOINTS
from canarium.scenarios.contract import Scenario, Target
from canarium.scenarios.finding import Finder, Item, Presence
from canarium.scenarios.run import Run

_WILL_RETRY = "notebook.saved"
"""In the memory of a run that has come as far as its notebook. A sweep has none."""


def _file_name(run: Run) -> str:
    return f"canary-{run.tag}.ipynb"


@dataclass
class _Kernels(Finder):
    notebooks: Finder

    def find(self, run: Run) -> list[Item]:
        kernels = run.call("notebook.kernel.list")
        return [Item(k.id, k.session_id) for k in kernels if basename(k.path) == _file_name(run)]

    def remove(self, run: Run, item: Item) -> None:
        # Only a kernel can reach the trash, so the run keeps it until that is done. A sweep stops it regardless.
        try:
            if self.notebooks.find(run):
                raise NotProvenGone
            run.call(PURGE.id, kernel_id=item.id, stem=_file_name(run).removesuffix(".ipynb"))
        except ActionError:
            if _WILL_RETRY in run.state.memory:
                raise
        run.call("notebook.kernel.stop", session_id=item.data)

    def recheck(self, run: Run, item_id: str) -> Presence:
        """A kernel can outlive its session, and with it its tag."""
        return (
            Presence.THERE
            if any(k.id == item_id for k in run.call("notebook.kernel.list"))
            else Presence.GONE
        )


@dataclass
class _Notebooks(Finder):
    folder: str

    def find(self, run: Run) -> list[str]:
        return [p for p in run.call("notebook.file.list", path=self.folder) if basename(p) == _file_name(run)]

    def remove(self, run: Run, item: str) -> None:
        run.call("notebook.file.delete", path=item)

    def recheck(self, run: Run, item_id: str) -> Presence:
        return Presence.GONE if run.call("notebook.file.read", path=item_id) is None else Presence.THERE


class NotebookRoundTrip(Scenario):
    id = "notebook.round.trip"
    summary = "Start a Jupyter kernel, run a cell, save it in a notebook with some Markdown, and remove both."
    action_ids = tuple(descriptor.id for descriptor in DESCRIPTORS)
    also_calls = (PURGE.id,)
    settings_model = NotebookSettings
    settings: NotebookSettings

    def locate(self, run: Run) -> Target:
        return Target(container=f"{run.configured_target().container} /{self.settings.notebook_folder}")

    def finders(self) -> dict[str, Finder]:
        notebooks = _Notebooks(self.settings.notebook_folder)
        return {"kernel": _Kernels(notebooks), "notebook": notebooks}

    def exercise(self, run: Run) -> None:
        self.path = join(self.settings.notebook_folder, _file_name(run))
        # Reversed, so that an echo of the code cannot pass for its result.
        self.code = f'{NOTE_CHECKPOINTS}; print("Canary {run.tag}"[::-1])'
        self.kernel = run.call("notebook.kernel.start", path=self.path, name=self.settings.notebook_kernel)
        printed = run.call("notebook.cell.execute", kernel_id=self.kernel.id, code=self.code)
        run.state.memory[_WILL_RETRY] = True
        run.call("notebook.file.save", path=self.path, code=self.code, printed=printed)
        if run.call("notebook.file.read", path=self.path):  # If not, verify says so.
            run.call("notebook.markdown.add", path=self.path, text=f"# Canary {run.tag}")

    def verify(self, run: Run) -> None:
        if all(kernel.id != self.kernel.id for kernel in run.call("notebook.kernel.list")):
            raise VerificationFailed("The kernel was started, but the server does not list it.")
        run.sighted(self.kernel.id, "kernel")
        notebook = run.eventually(lambda: run.call("notebook.file.read", path=self.path))
        run.sighted(self.path, "notebook")
        cells = [
            (cell.get("cell_type"), cell.get("source"), [out.get("text") for out in cell.get("outputs", ())])
            for cell in notebook.get("cells", ())
        ]
        result = f"Canary {run.tag}"[::-1] + "\n"
        if cells != [("code", self.code, [result]), ("markdown", f"# Canary {run.tag}", [])]:
            hint = "The notebook does not hold the cell, the kernel's right answer and the Markdown."
            raise VerificationFailed(hint, detail=repr(cells))
        run.evidence("kernel", self.kernel.id)
        run.evidence("notebook", self.path)
