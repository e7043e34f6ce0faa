"""Tools that find files by name or by content."""

import itertools
import re
import sys
from collections.abc import Callable
from typing import Annotated

from msgspec import Meta

from nexforge.programs import find_program
from nexforge.text import decode, lines_of
from nexforge.tools.process import run_process
from nexforge.tools.tool import Access, ToolError, tool
from nexforge.tools.workspace import Workspace

MAX_FILES = 300
MAX_LINES = 300
MAX_COLUMNS = 300
SEARCH_TIMEOUT = 30


@tool(Access.READ)
def search_files(workspace: Workspace, pattern: str, path: str = ".") -> str:
    """Find files by a glob, or by a part of their name. Ignored files are left out."""
    from nexforge.tools.walking import walk

    start = workspace.existing(path)
    prefix = f"{workspace.name_of(start)}/"
    fits = _matcher(pattern) if re.search(r"[*?\[{]", pattern) else lambda name: pattern.lower() in name.lower()
    found = (
        name
        for name, entry in walk(workspace.root, start)
        if not entry.is_dir(follow_symlinks=False) and (fits(name) or fits(name.removeprefix(prefix)))
    )
    names = list(itertools.islice(found, MAX_FILES + 1))
    more = [f"[only the first {MAX_FILES}; narrow the pattern]"] if len(names) > MAX_FILES else []
    return "\n".join(sorted(names[:MAX_FILES]) + more) or "No files match."


@tool(Access.READ)
async def search_content(
    workspace: Workspace, pattern: str, path: str = ".", glob: str = "", context: Annotated[int, Meta(ge=0, le=50)] = 0
) -> str:
    """Search file contents by regular expression; (?i) ignores case. Ignored files are left out.
    context is the number of lines around each match."""
    start = workspace.existing(path)
    target = workspace.name_of(start if start.is_dir() else workspace.file(path))
    fits = _matcher(glob or "*")
    found: dict[str, list[bytes]] = {}
    for command in _search_commands(pattern, target, glob, context):
        found = await _lines_by_file(workspace, command) | found

    report: list[str] = []
    names = sorted(name for name in found if fits(name) or fits(name.removeprefix(f"{target}/")))
    for position, name in enumerate(names):
        lines = lines_of(workspace.keys.mask(decode(b"\n".join(found[name][:MAX_LINES]))))
        report += [name, *(f"{line[:MAX_COLUMNS]}…" if len(line) > MAX_COLUMNS else line for line in lines)]
        if len(report) > MAX_LINES:
            rest = len(names) - position - 1
            report[MAX_LINES:] = [f"[cut here, with {rest} or more files to go; narrow the pattern, path or glob]"]
            break
    return "\n".join(report) or "No matches."


def _matcher(glob: str) -> Callable[[str], bool]:
    from nexforge.tools.walking import glob_matcher

    try:
        return glob_matcher(glob)
    except (ValueError, re.error):
        raise ToolError(f"{glob!r} is not a valid glob.") from None


def _search_commands(pattern: str, target: str, glob: str, context: int) -> list[list[str]]:
    from nexforge.tools.walking import ALWAYS_SKIPPED

    ripgrep = find_program("rg")
    if not ripgrep:
        return [[sys.executable, "-P", "-m", "nexforge.tools.plain_search", pattern, target, str(context)]]
    options = [
        *(ripgrep, "--no-config", "--no-messages", "--hidden", "--no-require-git", "--crlf", "--null"),
        *("--with-filename", "--line-number", "--no-heading", "--path-separator=/", f"--context={context}"),
        *(f"--max-count={MAX_LINES}", "--max-columns=2000", "--max-columns-preview"),
        *(f"--glob=!{name}" for name in ALWAYS_SKIPPED),
    ]
    # As --glob it would override the ignore files; as a file type it does not. The caller matches the rest.
    if ending := re.fullmatch(r"(?:[^!].*/)?(\*\.[\w{},.]+)", glob):
        options += [f"--type-add=wanted:{ending[1]}", "--type=wanted"]
    what = [f"--regexp={pattern}", "--", f"./{target}"]
    # Chinese in a GBK file is other bytes than in the pattern.
    return [[*options, *what]] + ([] if pattern.isascii() else [[*options, "--encoding=gb18030", *what]])


async def _lines_by_file(workspace: Workspace, command: list[str]) -> dict[str, list[bytes]]:
    finished = await run_process(workspace, command, SEARCH_TIMEOUT)
    if finished.exit_code is None:
        raise ToolError(f"The search took over {SEARCH_TIMEOUT} s. Narrow the path or simplify the pattern.")
    found: dict[str, list[bytes]] = {}
    for row in finished.data.split(b"\n"):
        name, separator, line = row.partition(b"\0")
        if separator and name.startswith(b"./"):
            found.setdefault(name.decode(errors="replace").removeprefix("./").removeprefix("./"), []).append(
                line.removesuffix(b"\r")
            )
    if finished.exit_code and not found and finished.output.strip():
        raise ToolError(finished.output.strip())
    return found
