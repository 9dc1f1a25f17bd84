"""Code for a kernel to run, which removes what the server's API leaves of a deleted notebook."""

NOTE_CHECKPOINTS = "import os; had_checkpoints = os.path.isdir('.ipynb_checkpoints')"
"""A kernel starts in its notebook's folder, to which the server adds this one with the first save."""

_PURGE = """
import contextlib, glob, os, pathlib
home, here, user = pathlib.Path.home(), pathlib.Path.cwd(), getattr(os, 'getuid', str)()
bins = [pathlib.Path(os.environ.get('XDG_DATA_HOME') or home / '.local/share') / 'Trash', home / '.Trash']
bins += [top / name for top in (here, *here.parents) for name in (f'.Trash-{user}', f'.Trash/{user}')]
for folder in (each / part for each in bins for part in ('', 'files', 'info')):
    for path in glob.glob(os.path.join(glob.escape(str(folder)), stem + '[. ]*')):
        with contextlib.suppress(OSError):
            os.remove(path)
if not globals().get('had_checkpoints', True):
    with contextlib.suppress(OSError):
        os.rmdir('.ipynb_checkpoints')
"""


def purging(stem: str) -> str:
    """Looks where Linux and macOS keep their trash. A second copy there has a number after a space."""
    return f"stem = {stem!r}{_PURGE}"
