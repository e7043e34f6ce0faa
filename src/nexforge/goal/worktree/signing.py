"""Makes a commit with git's plumbing, which by itself would not sign it for a user who signs their commits."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

from nexforge.base.errors import UserError
from nexforge.base.wording import t
from nexforge.system.git import git, git_line, try_git

SIGNING_SECONDS = 60  # at night nobody types a passphrase


def make_commit(folder: Path, tree: str, parents: Sequence[str], message: str, author_of: str = "") -> str:
    """It is unsigned if signing fails: see `unsigned_warning`. `author_of` is a commit whose author it keeps."""
    arguments = ["commit-tree", tree, *(word for parent in parents for word in ("-p", parent))]
    variables = {}
    if author_of:
        author = git_line(folder, "log", "-1", "--no-show-signature", "--format=%an%n%ae%n%aI", author_of).split("\n")
        variables = dict(zip(("GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_AUTHOR_DATE"), author, strict=True))
    text = message.encode(errors="replace")
    if _user_signs(folder):
        with contextlib.suppress(UserError):  # the time ran out
            signed = try_git(folder, *arguments, "-S", variables=variables, stdin=text, timeout=SIGNING_SECONDS)
            if not signed.returncode:
                return signed.stdout.decode().strip()
    return git(folder, *arguments, variables=variables, stdin=text).decode().strip()


def remade(folder: Path, commit: str, message: str) -> str:
    """The same commit with this message. It stays as it is if it has that already, and lacks no signature."""
    if message_of(folder, commit).strip() == message.strip() and not unsigned_warning(folder, commit):
        return commit
    parents = git_line(folder, "rev-parse", f"{commit}^@").split()
    return make_commit(folder, f"{commit}^{{tree}}", parents, message, author_of=commit)


def message_of(folder: Path, commit: str) -> str:
    return git_line(folder, "cat-file", "commit", commit).partition("\n\n")[2]


def unsigned_warning(folder: Path, commit: str) -> str:
    if not _user_signs(folder) or "\ngpgsig" in git_line(folder, "cat-file", "commit", commit).partition("\n\n")[0]:
        return ""
    return t("worktree.unsigned", commit=commit[:10])


def _user_signs(folder: Path) -> bool:
    return git_line(folder, "config", "--type=bool", "commit.gpgsign") == "true"
