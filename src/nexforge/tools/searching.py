"""Tools that find files by name or by content."""

import itertools
import re
import sys
from collections.abc import Callable
from typing import Annotated

from msgspec import Meta

from nexforge.base.spellings import as_it_looks
from nexforge.base.text import decode, lines_of
from nexforge.config.credentials import credential_stores
from nexforge.system.process import KEPT_BYTES, run_process
from nexforge.system.programs import find_program
from nexforge.tools.libraries import for_looking_in
from nexforge.tools.tool import Access, ToolError, tool
from nexforge.tools.workspace import Workspace

MAX_FILES = 300
MAX_LINES = 300
MAX_COLUMNS = 300
COLUMNS_BEFORE_MATCH = 80  # in a line that is too long to be shown whole
# The first search gives the start of each line. A file with a longer matching line is searched again for all of it.
FIRST_COLUMNS, ALL_COLUMNS, MAX_SEARCHED_AGAIN = 2000, 20_000_000, 20
SEARCH_TIMEOUT = 30
MATCH_MARK = "\x01"  # the searching program puts it before a match


@tool(Access.READ)
def search_files(workspace: Workspace, pattern: str, path: str = ".") -> str:
    """Find files by a glob, or by a part of their name. Ignored files are left out."""
    from nexforge.system.walking import walk

    workspace, path, heading = for_looking_in(workspace, path)
    start = workspace.existing(path)
    prefix = f"{workspace.name_of(start)}/"
    wanted = as_it_looks(pattern)
    fits = _matcher(wanted) if re.search(r"[*?\[{]", wanted) else lambda name: wanted.lower() in name.lower()

    def is_wanted(name: str) -> bool:
        has_the_name = fits(as_it_looks(name)) or fits(as_it_looks(name.removeprefix(prefix)))
        return has_the_name and not workspace.hides(name)

    files = (name for name, entry in walk(workspace.root, start) if not entry.is_dir(follow_symlinks=False))
    found = filter(is_wanted, files)
    names = list(itertools.islice(found, MAX_FILES + 1))
    more = [f"[only the first {MAX_FILES}; narrow the pattern]"] if len(names) > MAX_FILES else []
    return heading + ("\n".join(sorted(names[:MAX_FILES]) + more) or "No files match.")


@tool(Access.READ)
async def search_content(
    workspace: Workspace, pattern: str, path: str = ".", glob: str = "", context: Annotated[int, Meta(ge=0, le=50)] = 0
) -> str:
    """Search file contents by regular expression; (?i) ignores case. Ignored files are left out.
    context is the number of lines around each match."""
    workspace, path, heading = for_looking_in(workspace, path)
    start = workspace.existing(path)
    target = workspace.name_of(start if start.is_dir() else workspace.file(path))
    fits = _matcher(glob or "*")

    async def search(target: str, columns: int) -> dict[str, list[bytes]]:
        found: dict[str, list[bytes]] = {}
        for command in _search_commands(pattern, target, glob, context, columns, is_library=bool(heading)):
            found = await _lines_by_file(workspace, command, max(columns, KEPT_BYTES)) | found
        return found

    found, searched_again = await search(target, FIRST_COLUMNS), 0
    report: list[str] = []
    names = sorted(name for name in found if fits(name) or fits(name.removeprefix(f"{target}/")))
    if heading:  # a dot file, such as `.npmrc`, is no library's source
        names = [name for name in names if "/." not in f"/{name}".replace("/.pnpm", "")]
    for store in credential_stores(workspace.root, workspace.opened):
        names = [name for name in names if not (workspace.root / name).is_relative_to(store)]
    names = [name for name in names if not workspace.hides(name)]
    for position, name in enumerate(names):
        rows = found[name]
        if searched_again < MAX_SEARCHED_AGAIN and any(map(_is_cut_match, rows)):
            rows, searched_again = (await search(name, ALL_COLUMNS)).get(name, rows), searched_again + 1
        lines = lines_of(decode(b"\n".join(rows[:MAX_LINES])))
        report += [name, *(_around_match(line, workspace.keys.mask) for line in lines)]
        if len(report) > MAX_LINES:
            rest = len(names) - position - 1
            report[MAX_LINES:] = [f"[cut here, with {rest} or more files to go; narrow the pattern, path or glob]"]
            break
    return heading + ("\n".join(report) or "No matches.")


def _is_cut_match(row: bytes) -> bool:
    return len(row) >= FIRST_COLUMNS and bool(re.match(rb"\d+:", row))


def _around_match(row: str, mask: Callable[[str], str]) -> str:
    """It is masked before it is cut, since half a key would not be recognised."""
    before, mark, _ = row.partition(MATCH_MARK)
    line = mask(row.replace(MATCH_MARK, ""))
    start = len(mask(before)) - COLUMNS_BEFORE_MATCH if mark and len(line) > MAX_COLUMNS else 0
    if start > COLUMNS_BEFORE_MATCH:
        line = f"{line.partition(':')[0]}:…{line[start:]}"
    return f"{line[:MAX_COLUMNS]}…" if len(line) > MAX_COLUMNS else line


def _matcher(glob: str) -> Callable[[str], bool]:
    from nexforge.system.walking import glob_matcher

    try:
        return glob_matcher(glob)
    except (ValueError, re.error):
        raise ToolError(f"{glob!r} is not a valid glob.") from None


def _search_commands(
    pattern: str, target: str, glob: str, context: int, columns: int, is_library: bool
) -> list[list[str]]:
    from nexforge.system.walking import ALWAYS_SKIPPED

    ripgrep = find_program("rg")
    if not ripgrep:
        arguments = [pattern, target, str(context), str(columns), MATCH_MARK]
        return [[sys.executable, "-P", "-m", "nexforge.tools.plain_search", *arguments]]
    options = [
        *(ripgrep, "--no-config", "--no-messages", "--hidden", "--no-require-git", "--crlf", "--null"),
        *("--with-filename", "--line-number", "--no-heading", "--path-separator=/", f"--context={context}"),
        *(f"--max-count={MAX_LINES}", f"--max-columns={columns}", "--max-columns-preview", f"--replace={MATCH_MARK}$0"),
        *(["--no-ignore"] if is_library else []),  # a virtual environment ignores all of itself
        *(f"--glob=!{name}" for name in ALWAYS_SKIPPED),
    ]
    # As --glob it would override the ignore files; as a file type it does not. The caller matches the rest.
    if ending := re.fullmatch(r"(?:[^!].*/)?(\*\.[\w{},.]+)", glob):
        options += [f"--type-add=wanted:{ending[1]}", "--type=wanted"]
    what = [f"--regexp={pattern}", "--", f"./{target}"]
    # Chinese in a GBK file is other bytes than in the pattern.
    commands = [[*options, *what]]
    if not pattern.isascii():
        commands.append([*options, "--encoding=gb18030", *what])
    return commands


async def _lines_by_file(workspace: Workspace, command: list[str], kept_bytes: int) -> dict[str, list[bytes]]:
    finished = await run_process(workspace, command, SEARCH_TIMEOUT, kept_bytes=kept_bytes)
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
