"""Tools that look at the user's git repository without changing it."""

import codecs
import os
import re

from nexforge.base.text import decode
from nexforge.system.git_process import run_git
from nexforge.system.programs import find_program
from nexforge.system.project import Project
from nexforge.tools.tool import Access, ToolError, tool
from nexforge.tools.workspace import Workspace

_START_OF_FILE = re.compile(r"^(?=diff --git |--- .*\n\+\+\+ )", re.MULTILINE)
_NAME_IN_HEADING = re.compile(r'^(?:---|\+\+\+) "?[ab]/([^\t\n]+)', re.MULTILINE)


async def git(project: Project, *arguments: str) -> str:
    if not find_program("git"):
        raise ToolError("git is not installed.")
    finished = await run_git(project, "--literal-pathspecs", *arguments)
    output = decode(finished.data).rstrip()
    if finished.exit_code != 0:
        raise ToolError(output.partition("\n")[0] or "git did not finish.")
    return output


@tool(Access.READ)
async def git_status(workspace: Workspace) -> str:
    """The branch and the uncommitted changes."""
    return await git(workspace, "status", "--short", "--branch", "--", ".")


@tool(Access.READ)
async def git_diff(workspace: Workspace, staged: bool = False, path: str = ".") -> str:
    """The diff of uncommitted changes to tracked files."""
    target = workspace.name_of(workspace.resolve(path))
    # Outside a repository, `git diff` would compare plain paths instead of failing.
    await git(workspace, "rev-parse", "--git-dir")
    options = ["--no-ext-diff", "--no-textconv", "--no-color", "--relative", *(["--staged"] if staged else [])]
    diff = await git(workspace, "diff", *options, "--src-prefix=a/", "--dst-prefix=b/", "--", target)
    return without_denied_files(diff, workspace) or "No changes."


def without_denied_files(diff: str, workspace: Workspace) -> str:
    """A diff of git's, or of snapshots, in which a file that the model must not read has only its heading."""
    if not workspace.permissions.rules:
        return diff
    pieces = []
    for piece in _START_OF_FILE.split(diff):
        heading = piece.partition("\n@@")[0]
        names = [_unquoted(name) for name in _NAME_IN_HEADING.findall(heading)]
        if any(map(workspace.hides, names)):
            piece = f"{heading}\n(a rule of the project denies reading it)\n"
        pieces.append(piece)
    return "".join(pieces)


def _unquoted(name: str) -> str:
    """Git writes a name with unusual characters as C does."""
    if not name.endswith('"'):
        return name
    return os.fsdecode(codecs.escape_decode(os.fsencode(name.removesuffix('"')))[0])
