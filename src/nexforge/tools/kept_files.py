"""Files that a tool leaves for the model in `.nexforge/`, of which only the newest stay."""

import hashlib

from nexforge.base.storage import write_atomically
from nexforge.tools.workspace import Workspace

KEPT_FILES = 50  # in each folder
OUTPUTS, SCREENSHOTS = "output", "screenshots"


def keep_file(workspace: Workspace, folder_name: str, data: bytes, suffix: str) -> str:
    """Returns its name in the project. Raises `OSError`."""
    folder = workspace.places.make_local() / folder_name
    file = folder / f"{hashlib.sha256(data).hexdigest()[:12]}{suffix}"
    name = workspace.name_of(file)
    if file.resolve() != file:
        raise OSError(f"{name} is behind a link")
    write_atomically(file, data)
    for old in sorted(folder.glob(f"*{suffix}"), key=lambda file: file.stat().st_mtime)[:-KEPT_FILES]:
        old.unlink()
    return name
