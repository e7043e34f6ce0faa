"""Makes a worktree on a new branch, at the checkout's last commit."""

import os
import re
import unicodedata
from pathlib import Path

from filelock import FileLock

from nexforge.config.places import Places
from nexforge.config.worktrees import WORKTREE_VERSION, WorktreeRecord, beside_worktree, worktrees_folder
from nexforge.errors import UserError
from nexforge.goal.worktree.finding import places_in
from nexforge.snapshots.git_commands import commit_named, current_branch, git, git_line, git_names, try_git
from nexforge.storage import write_json
from nexforge.text import number_suffixes
from nexforge.wording import t

MAX_SLUG_CHARACTERS = 32


def require_repository(project: Path) -> tuple[Path, str]:
    """Returns its top folder and its last commit."""
    head = commit_named(project, "HEAD")
    if not (top := git_line(project, "rev-parse", "--show-toplevel")):
        raise UserError(t("worktree.no_repository", path=project), "git")
    if not head:
        raise UserError(t("worktree.no_commit"), "git")
    if any(try_git(project, "var", role).returncode for role in ("GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT")):
        raise UserError(t("worktree.no_identity"), "git")
    return Path(top).resolve(), head


def create_worktree(checkout: Places, goal: str) -> Places:
    top, head = require_repository(checkout.project)
    if checkout.home.is_relative_to(top) or Path.home().resolve().is_relative_to(top):
        raise UserError(t("worktree.holds_home", path=top), "git")
    if checkout.project != top and git_line(checkout.project, "cat-file", "-t", "HEAD:./") != "tree":
        raise UserError(t("worktree.not_committed", path=checkout.project), "git")
    folder, depth = worktrees_folder(checkout), len(checkout.project.relative_to(top).parts)
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.mkdir(exist_ok=True)
    with FileLock(folder / ".lock"):  # goals that start at once would take the same name
        branch = free_branch(checkout, goal)
        places = places_in(checkout, (folder / branch.removeprefix("nf/")).resolve(), depth)
        record = WorktreeRecord(WORKTREE_VERSION, branch, depth, head, current_branch(top), head)
        write_json(beside_worktree(places, ".json"), record)
        try:
            git(top, "worktree", "add", "--quiet", "--no-checkout", "-b", branch, str(places.worktree), head)
        except UserError:
            beside_worktree(places, ".json").unlink()
            raise
    return places


def check_out_files(places: Places) -> None:
    assert places.worktree
    git(places.worktree, "reset", "--hard", "--quiet", "--no-recurse-submodules", variables=_in_parallel(places))


def _in_parallel(places: Places) -> dict[str, str]:
    """On all cores, unless the user has chosen otherwise."""
    if "GIT_CONFIG_COUNT" in os.environ or git_line(places.of_checkout.project, "config", "checkout.workers"):
        return {}
    return {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "checkout.workers", "GIT_CONFIG_VALUE_0": "0"}


def count_uncommitted(checkout: Places) -> int:
    return len(git_names(checkout.project, "status", "--no-renames", "--ignore-submodules", "--untracked-files=normal"))


def free_branch(checkout: Places, goal: str) -> str:
    """`nf/` and the goal's first words. A name that a remote has is not free either."""
    refs = git(checkout.project, "for-each-ref", "--format=%(refname)", "refs/heads/nf", "refs/remotes/*/nf/*")
    taken = {os.fsdecode(ref).lower().partition("/nf/")[2].partition("/")[0] for ref in refs.split()}
    taken |= {path.stem for path in worktrees_folder(checkout).glob("*")}
    slug = slug_of(goal)
    return next(f"nf/{slug}{suffix}" for suffix in number_suffixes("-") if slug + suffix not in taken)


def slug_of(goal: str) -> str:
    """In ASCII, which every CI service and file system takes."""
    text = re.sub("[\u0300-\u036f']", "", unicodedata.normalize("NFKD", goal[:1000].lower()))
    slug = "-".join(re.findall("[a-z0-9]+", text))
    if len(slug) > MAX_SLUG_CHARACTERS:
        slug = slug[: MAX_SLUG_CHARACTERS + 1].rpartition("-")[0]
        slug = re.sub("(?:-(?:a|an|the|to|of|in|for|and|with))+$", "", slug)
    return slug if len(slug) > 4 else f"goal-{slug}".rstrip("-")  # Windows keeps short names such as `con` and `com1`
