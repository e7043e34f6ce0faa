"""Makes a worktree on a new branch, at the last commit of the checkout or of a backlog."""

import os
import re
import shutil
from pathlib import Path

from anyascii import anyascii

from nexforge.base.errors import UserError
from nexforge.base.storage import write_json
from nexforge.base.text import number_suffixes
from nexforge.base.wording import t
from nexforge.config.places import Places
from nexforge.config.worktrees import WORKTREE_VERSION, WorktreeRecord, beside_worktree, worktrees_folder
from nexforge.goal.machine.facts import Ticket
from nexforge.goal.worktree.finding import naming_lock, places_in, this_process
from nexforge.goal.worktree.submodules import check_out_submodules
from nexforge.system.git import commit_named, current_branch, git, git_line, git_names, try_git
from nexforge.system.git_files import git_settings_as_variables
from nexforge.system.worktree_mount import git_folder_of

MAX_SLUG_CHARACTERS = 32
GIT_CRYPT = "git-crypt"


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


def create_worktree(checkout: Places, goal: str, ticket: Ticket | None = None) -> Places:
    top, head = require_repository(checkout.project)
    base, base_branch = (ticket.base, ticket.branch) if ticket else (head, current_branch(top))
    if checkout.home.is_relative_to(top) or Path.home().resolve().is_relative_to(top):
        raise UserError(t("worktree.holds_home", path=top), "git")
    if checkout.project != top and git_line(checkout.project, "cat-file", "-t", "HEAD:./") != "tree":
        raise UserError(t("worktree.not_committed", path=checkout.project), "git")
    folder, depth = worktrees_folder(checkout), len(checkout.project.relative_to(top).parts)
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.mkdir(exist_ok=True)
    with naming_lock(checkout):  # goals that start at once would take the same name
        branch = free_branch(checkout, ticket.name if ticket else goal)
        places = places_in(checkout, (folder / branch[len("nf/") :]).resolve(), depth)
        record = WorktreeRecord(WORKTREE_VERSION, branch, depth, base, base_branch, base, starter=this_process())
        write_json(beside_worktree(places, ".json"), record)
        try:
            git(top, "worktree", "add", "--quiet", "--no-checkout", "-b", branch, str(places.worktree), base)
        except UserError:
            beside_worktree(places, ".json").unlink()
            raise
    return places


def check_out_files(places: Places) -> None:
    assert places.worktree
    own_folder = git_folder_of(places.worktree)
    keys = git_folder_of_checkout(places) / GIT_CRYPT
    if keys.is_dir():  # its filter looks in the git folder of the tree at hand
        shutil.copytree(keys, own_folder / GIT_CRYPT, dirs_exist_ok=True)
    git(places.worktree, "reset", "--hard", "--quiet", "--no-recurse-submodules", variables=_in_parallel(places))
    check_out_submodules(places.checkout_top, places.worktree)


def git_folder_of_checkout(places: Places) -> Path:
    return Path(git_line(places.of_checkout.project, "rev-parse", "--absolute-git-dir"))


def _in_parallel(places: Places) -> dict[str, str]:
    """On all cores, unless the user has chosen otherwise."""
    if git_line(places.of_checkout.project, "config", "checkout.workers"):
        return {}
    return git_settings_as_variables({"checkout.workers": "0"})


def count_uncommitted(checkout: Places) -> int:
    """A submodule with work of its own counts as one."""
    options = ("--no-renames", "--ignore-submodules=none", "--untracked-files=normal")
    return len(git_names(checkout.project, "status", *options))


def free_branch(checkout: Places, goal: str) -> str:
    """`nf/` and the goal's first words, or `nf-` where a branch is named `nf`. A remote's names count too."""
    patterns = ("refs/heads/nf", "refs/heads/nf-*", "refs/remotes/*/nf", "refs/remotes/*/nf/*", "refs/remotes/*/nf-*")
    refs = os.fsdecode(git(checkout.project, "for-each-ref", "--format=%(refname)", *patterns)).lower().split()
    names = [re.sub(r"^refs/(?:heads|remotes/[^/]+)/", "", ref) for ref in refs]
    prefix = "nf-" if "nf" in names else "nf/"
    taken = {name[len(prefix) :].partition("/")[0] for name in names}
    taken |= {path.stem for path in worktrees_folder(checkout).glob("*")}
    slug = slug_of(goal)
    return next(f"{prefix}{slug}{suffix}" for suffix in number_suffixes("-") if slug + suffix not in taken)


def slug_of(goal: str) -> str:
    """In ASCII, which every CI service and file system takes. Chinese becomes pinyin, a word for each character."""
    spaced = re.sub("([\u4e00-\u9fff])", r" \1 ", goal[:1000])
    text = anyascii(spaced).lower().replace("'", "")
    slug = "-".join(re.findall("[a-z0-9]+", text))
    if len(slug) > MAX_SLUG_CHARACTERS:
        slug = slug[: MAX_SLUG_CHARACTERS + 1].rpartition("-")[0]
        slug = re.sub("(?:-(?:a|an|the|to|of|in|for|and|with))+$", "", slug)
    return slug if len(slug) > 4 else f"goal-{slug}".rstrip("-")  # Windows keeps short names such as `con` and `com1`
