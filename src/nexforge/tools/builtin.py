"""The built-in tools, in the fixed order that keeps the provider's cache warm."""

from nexforge.tools.arranging import copy, create_dir, delete, move
from nexforge.tools.editing import edit_file, multi_edit, write_file
from nexforge.tools.git import git_diff, git_status
from nexforge.tools.notes import kb_search, kb_write
from nexforge.tools.ops import health_check, run_remote, service_manage, transfer_file
from nexforge.tools.reading import inspect_text, list_dir, read_file
from nexforge.tools.searching import search_content, search_files
from nexforge.tools.shell import job_output, list_jobs, run_background, run_shell, stop_job, wait_for_job
from nexforge.tools.tables import query_sqlite, read_csv
from nexforge.tools.waiting import wait, wait_until
from nexforge.tools.web import web_fetch
from nexforge.tools.web_search import search_web

# All that the director has.
READ_ONLY_TOOLS = (
    *(read_file, list_dir, search_content, search_files),
    *(git_status, git_diff, inspect_text, read_csv, query_sqlite),
)
ALL_TOOLS = (
    *READ_ONLY_TOOLS,
    *(write_file, edit_file, multi_edit, move, copy, delete, create_dir),
    *(run_shell, run_background, job_output, wait_for_job, stop_job, list_jobs, wait, wait_until),
    *(web_fetch, search_web, kb_search, kb_write),
)
# A small window has no room to describe the others, and its model does better with few.
ESSENTIAL_TOOLS = (read_file, list_dir, search_content, write_file, edit_file, run_shell)
OPS_TOOLS = (run_remote, transfer_file, service_manage, health_check)
