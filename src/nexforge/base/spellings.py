"""Names that look the same and are not: with a no-break space for a space, or with an accent in another form."""

import errno
import os
import re
import unicodedata
from pathlib import Path

_OTHER_SPACES = re.compile("[\u00a0\u2000-\u200a\u202f\u205f\u3000]")


def as_it_looks(name: str) -> str:
    if name.isascii():
        return name
    return _OTHER_SPACES.sub(" ", unicodedata.normalize("NFC", name))


def as_on_disk(path: Path) -> Path:
    """Each part that does not exist is replaced by the one that looks the same. Raises `OSError` if several do."""
    if os.path.lexists(path) or path.parent == path:
        return path
    folder = as_on_disk(path.parent) if len(path.parts) < 200 else path.parent
    has_one_spelling = path.name.isascii() and " " not in path.name
    if has_one_spelling or os.path.lexists(folder / path.name):
        return folder / path.name
    try:
        names = os.listdir(folder)  # noqa: PTH208 (a Path for each entry is slow in a large folder)
    except (OSError, ValueError):
        return folder / path.name
    wanted = as_it_looks(path.name)
    alike = sorted(name for name in names if as_it_looks(name) == wanted)
    if len(alike) > 1:
        raise OSError(errno.ENOENT, f"Several names look like it, so copy one exactly: {', '.join(map(ascii, alike))}")
    return folder / (alike[0] if alike else path.name)
