"""Pushes a goal's branch, and opens a draft pull request with GitHub's `gh`. The receipt is its body."""

import re
import shlex
import subprocess
import tempfile
from pathlib import Path

from nexforge.config.worktrees import record_of
from nexforge.errors import UserError
from nexforge.goal.next_steps.commit import uncommitted_files
from nexforge.goal.report.commit_message import commit_message, title_of
from nexforge.goal.report.events import result_for
from nexforge.goal.report.receipt import without_chart
from nexforge.goal.stored import StoredGoal
from nexforge.goal.worktree.commits import tip_of
from nexforge.goal.worktree.creating import free_branch
from nexforge.programs import find_program
from nexforge.snapshots.git_commands import as_input, complaint_of, current_branch, git, git_line
from nexforge.text import clip, decode, last_line, listed
from nexforge.wording import t

MAX_BODY_CHARACTERS = 60_000  # GitHub takes 65,536
GH_SECONDS = 120


def question(goal: StoredGoal) -> str:
    remote, _ = _remote_and_gh(goal)
    if branch := goal.read_state().start.branch:
        return t("next.pr_question", branch=branch.name, remote=remote)
    shared = uncommitted_files(goal)[1]
    asked = t("next.pr_question", branch=_branch_for(goal), remote=remote)
    return f"{t('next.also_yours', names=listed(shared, 12))}\n{asked}" if shared else asked


def open_pull_request(goal: StoredGoal) -> str:
    state, checkout = goal.read_state(), goal.places.of_checkout.project
    remote, gh = _remote_and_gh(goal)
    if state.start.branch:
        branch, base = state.start.branch.name, state.start.branch.base
        if goal.places.worktree and tip_of(goal.places, branch) == record_of(goal.places).base:
            raise UserError(t("next.nothing_to_push"), "not_found")
    else:
        branch, base = _branch_for(goal), current_branch(checkout)
        base = base if _make_branch(goal, branch) else ""  # else that branch has the work itself
    git(checkout, "push", "--quiet", "--set-upstream", remote, f"refs/heads/{branch}:refs/heads/{branch}", hooks=True)
    is_base_there = base and git_line(checkout, "ls-remote", "--heads", remote, f"refs/heads/{base}")
    page = without_chart(goal.export(result_for(state).reason)[0]["receipt.md"].decode())
    with tempfile.TemporaryDirectory(prefix="nf-") as scratch:
        (body := Path(scratch, "receipt.md")).write_bytes(clip(page, MAX_BODY_CHARACTERS).encode())
        words = [gh, "pr", "create", "--draft", "--head", branch, *(["--base", base] if is_base_there else [])]
        words += ["--title", title_of(state), "--body-file", str(body)]
        try:
            done = subprocess.run(words, cwd=checkout, input=b"", capture_output=True, timeout=GH_SECONDS)
        except subprocess.TimeoutExpired:
            raise UserError(t("next.gh_failed", branch=branch, error=t("check.timed_out")), "git") from None
    if not done.returncode:
        return t("next.pr_opened", branch=branch, address=last_line(decode(done.stdout).strip(), 300)).rstrip()
    if existing := re.search(r"already exists:?\s*(\S*)", complaint_of(done)):
        return t("next.pr_updated", branch=branch, address=existing[1]).rstrip()
    raise UserError(t("next.gh_failed", branch=branch, error=complaint_of(done)), "git")


def _remote_and_gh(goal: StoredGoal) -> tuple[str, str]:
    checkout, branch = goal.places.of_checkout.project, goal.read_state().start.branch
    remotes = git(checkout, "remote").decode(errors="replace").split()
    wanted = [git_line(checkout, "config", "remote.pushDefault"), "origin", *(remotes if len(remotes) == 1 else [])]
    if not (remote := next((name for name in wanted if name in remotes), "")):
        raise UserError(t("next.no_remote"), "git")
    if not (gh := find_program("gh")):
        push = shlex.join(["git", "push", "-u", remote, branch.name if branch else "HEAD"])
        push = push if branch else f"nf goal commit && {push}"
        raise UserError(t("next.no_gh", push=push, receipt=f"{goal.status().archive}/receipt.md"), "not_found")
    return remote, gh


def _branch_for(goal: StoredGoal) -> str:
    """For a goal that ran in the checkout: the branch of an earlier try, or a new one."""
    options = ("--format=%(refname:lstrip=2) %(trailers:key=NexForge-Goal,valueonly,separator=%x2C)", "refs/heads/nf")
    earlier = (line.split() for line in git_line(goal.places.project, "for-each-ref", *options).splitlines())
    found = next((words[0] for words in earlier if goal.id in words[1:]), None)
    return found or free_branch(goal.places, goal.read_state().start.goal)


def _make_branch(goal: StoredGoal, branch: str) -> bool:
    """At the last commit, with the goal's files on top. Returns whether there were any."""
    project, names, commit = goal.places.project, uncommitted_files(goal)[0], "HEAD"
    if git_line(project, "rev-parse", "--verify", "--quiet", f"refs/heads/{branch}"):
        return bool(names)
    if names:
        with tempfile.TemporaryDirectory(prefix="nf-") as scratch:
            index = {"GIT_INDEX_FILE": str(Path(scratch, "index"))}
            git(project, "read-tree", "HEAD", variables=index)
            adding = ("--add", "--remove", "--replace", "-z", "--stdin")
            git(project, "update-index", *adding, variables=index, stdin=as_input(names))
            tree = git(project, "write-tree", variables=index).decode().strip()
        message = commit_message(goal.read_state()).encode()
        commit = git(project, "commit-tree", tree, "-p", "HEAD", stdin=message).decode().strip()
    elif not git_line(project, "log", "-1", "--format=%h", f"--grep=NexForge-Goal: {goal.id}"):
        raise UserError(t("next.nothing_to_push"), "not_found")
    git(project, "branch", "--no-track", branch, commit)
    return bool(names)
