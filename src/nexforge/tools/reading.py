"""Tools that read a file or list a folder."""

import itertools
import re
from collections import Counter
from typing import Annotated

from msgspec import Meta

from nexforge.base.images import MAX_IMAGE_BYTES, BadImage, Image, image_of, is_image_name
from nexforge.base.text import decode, encoding_of, lines_of
from nexforge.tools.libraries import for_looking_in, in_library, where_installed
from nexforge.tools.tool import MAX_RESULT_CHARACTERS, Access, Result, ToolError, tool
from nexforge.tools.workspace import Workspace

MAX_LINE_CHARACTERS = 4000
MAX_LISTED = 500

Count = Annotated[int, Meta(ge=0, le=1000)]


@tool(Access.READ)
def read_file(workspace: Workspace, path: str, start_line: int = 0, end_line: int = 0) -> str | Result:
    """Read a file or image, also an installed library's. A range (from 1, inclusive) has line numbers."""
    if is_image_name(path):
        image = image_in(workspace, path)
        return Result(f"{path}: a picture of {image.size}.", (image,))
    lines = lines_of(_text_of(workspace, path))
    if not lines:
        return "(empty file)"
    first, last = max(start_line, 1), min(end_line, len(lines)) if end_line > 0 else len(lines)
    if first > last:
        raise ToolError(f"No lines in that range: {path} has {len(lines)}.")
    shown: list[str] = []
    room = MAX_RESULT_CHARACTERS - 200
    # Numbers cost tokens, so a file that is given whole has none. In a part they say where the model is.
    is_whole = (first, last) == (1, len(lines)) and sum(map(len, lines)) + len(lines) <= room
    is_numbered = workspace.numbers_every_line or not is_whole or bool(start_line or end_line)
    for number, line in enumerate(lines[first - 1 : last], first):
        shown.append((f"{number}:" if is_numbered else "") + _shortened(workspace.keys.mask(line)))
        room -= len(shown[-1]) + 1
        if room < 0:
            shown.pop()
            break
    reached = first + len(shown) - 1
    if (first, reached) != (1, len(lines)):
        more = f"; go on with start_line={reached + 1}" if reached < last else ""
        shown.append(f"[lines {first}-{reached} of {len(lines)}{more}]")
    return "\n".join(shown)


def image_in(workspace: Workspace, path: str) -> Image:
    file = workspace.file(path)
    with file.open("rb") as opened:
        data = opened.read(MAX_IMAGE_BYTES + 1)
    try:
        return image_of(workspace.keys.mask(workspace.name_of(file)), data)
    except BadImage as error:
        raise ToolError(f"{path} cannot be shown: {error}.") from None


def _text_of(workspace: Workspace, path: str) -> str:
    try:
        return workspace.read_text(path)
    except ToolError:
        if library := in_library(workspace, path):
            return library[0].read_text(library[1])
        if not (workspace.root / path).parent.is_dir() and (installed := where_installed(workspace, path)):
            raise ToolError(f"{path} is not in the project, but it is installed as {installed}.") from None
        raise


@tool(Access.READ)
def list_dir(workspace: Workspace, path: str = ".", recursive: bool = False) -> str:
    """List a folder, without ignored files."""
    from nexforge.system.walking import listed_name, walk

    workspace, path, heading = for_looking_in(workspace, path)
    folder = workspace.existing(path)
    if not folder.is_dir():
        raise ToolError(f"{path} is a file; use read_file.")
    shown = (each for each in walk(workspace.root, folder, recursive) if not workspace.hides(each[0]))
    entries = list(itertools.islice(shown, MAX_LISTED + 1))
    names = sorted(listed_name(name, entry) for name, entry in entries[:MAX_LISTED])
    if len(entries) > MAX_LISTED:
        names.append(f"[only the first {MAX_LISTED}; list a subfolder or use search_files]")
    return heading + ("\n".join(names) or "(empty folder)")


@tool(Access.READ)
def inspect_text(workspace: Workspace, path: str, top: Count = 10, head: Count = 10) -> str:
    """Summarise a large text or log file: size, encoding, most frequent and first lines."""
    data = workspace.read_bytes(path)
    lines = lines_of(workspace.keys.mask(decode(data)))
    line_ends = "CRLF" if b"\r\n" in data or b"\r\0\n" in data else "LF"
    report = [f"{len(lines):,} lines, {len(data):,} bytes, {encoding_of(data)}, {line_ends}"]
    shapes = Counter(re.sub(r"\d+", "#", line.strip()) for line in lines if line.strip())
    repeated = [f"{count}x {_shortened(shape)}" for shape, count in shapes.most_common(top) if count > 1]
    if repeated:
        report += ["Most frequent lines (# is any number):", *repeated]
    if lines[:head]:
        report += ["First lines:", *map(_shortened, lines[:head])]
    return "\n".join(report)


def _shortened(line: str) -> str:
    extra = len(line) - MAX_LINE_CHARACTERS
    if extra <= 0:
        return line
    return f"{line[:MAX_LINE_CHARACTERS]}[… {extra:,} more characters on this line]"
