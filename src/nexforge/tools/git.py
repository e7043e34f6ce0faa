"""Tools that look at the user's git repository without changing it."""

from nexforge.programs import find_program
from nexforge.text import decode
from nexforge.tools.process import run_process
from nexforge.tools.tool import Access, ToolError, tool
from nexforge.tools.workspace import Workspace

_READ_ONLY = ("--no-optional-locks", "--literal-pathspecs", "-c", "core.fsmonitor=false")
_PLAIN = ("-c", "core.quotepath=false", "-c", "color.ui=false", "-c", "log.showSignature=false")


async def git(workspace: Workspace, *arguments: str) -> str:
    program = find_program("git")
    if not program:
        raise ToolError("git is not installed.")
    finished = await run_process(workspace, [program, *_READ_ONLY, *_PLAIN, *arguments], timeout=30)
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
    return await git(workspace, "diff", *options, "--", target) or "No changes."
