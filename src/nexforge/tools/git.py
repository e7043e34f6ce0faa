"""Tools that look at the user's git repository without changing it."""

from nexforge.base.text import decode
from nexforge.system.git_process import run_git
from nexforge.system.programs import find_program
from nexforge.system.project import Project
from nexforge.tools.tool import Access, ToolError, tool
from nexforge.tools.workspace import Workspace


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
    return await git(workspace, "diff", *options, "--", target) or "No changes."
