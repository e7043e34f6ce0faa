"""The built-in tools, in the fixed order that keeps the provider's cache warm."""

from collections.abc import Sequence

from nexforge.system.programs import find_program
from nexforge.tools.arranging import copy, create_dir, delete, move
from nexforge.tools.browser_session import find_browser
from nexforge.tools.browsing import browser
from nexforge.tools.editing import edit_file, multi_edit, write_file
from nexforge.tools.git import git_diff, git_status
from nexforge.tools.notes import kb_search, kb_write
from nexforge.tools.ops import health_check, run_remote, service_manage, transfer_file
from nexforge.tools.reading import inspect_text, list_dir, read_file
from nexforge.tools.searching import search_content, search_files
from nexforge.tools.shell import job_output, list_jobs, run_background, run_shell, stop_job, wait_for_job
from nexforge.tools.tables import query_sqlite, read_csv
from nexforge.tools.tool import Tool
from nexforge.tools.waiting import wait, wait_until
from nexforge.tools.web import web_fetch
from nexforge.tools.web_search import has_search_service, search_web
from nexforge.tools.workspace import Workspace

# All that the director has.
READ_ONLY_TOOLS = (
    *(read_file, list_dir, search_content, search_files),
    *(git_status, git_diff, inspect_text, read_csv, query_sqlite),
)
ALL_TOOLS = (
    *READ_ONLY_TOOLS,
    *(write_file, edit_file, multi_edit, move, copy, delete, create_dir),
    *(run_shell, run_background, job_output, wait_for_job, stop_job, list_jobs, wait, wait_until),
    *(web_fetch, search_web, kb_search, kb_write, browser),
)
# A small window has no room to describe the others, and its model does better with few.
ESSENTIAL_TOOLS = (read_file, list_dir, search_content, write_file, edit_file, run_shell)
OPS_TOOLS = (run_remote, transfer_file, service_manage, health_check)
COMMAND_TOOLS = (run_shell, run_background, wait_until)  # each can run a command of the model's on this machine
EXPLORE = "explore"  # the name of a tool that `agent/` makes for each model


def usable(tools: Sequence[Tool], workspace: Workspace) -> list[Tool]:
    """Without those that cannot work here, which would cost tokens in each request and a step when they are tried."""
    sandbox, useless = workspace.sandbox, []
    if not (workspace.places.repository and find_program("git")):
        useless += [git_status, git_diff]
    if not has_search_service(workspace):
        useless.append(search_web)
    if browser in tools and not find_browser(workspace.web.browser):
        useless.append(browser)
    if sandbox and sandbox.active and not sandbox.network:
        useless += [search_web, web_fetch]
    return [tool for tool in tools if tool not in useless]
