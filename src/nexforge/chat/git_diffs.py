"""What git says has changed, with new files too, for `/review` and `/commit`. All of it blocks."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from nexforge.base.text import decode
from nexforge.system.git import as_input, commit_named, git, git_line, git_names

DIFF = ("diff", "--no-ext-diff", "--no-textconv", "--no-color", "--find-renames", "--src-prefix=a/", "--dst-prefix=b/")


def diff_text(project: Path, *arguments: str, index: Path | None = None) -> str:
    return decode(git(project, *DIFF, *arguments, variables=_with_index(index)))


def _with_index(index: Path | None) -> dict[str, str]:
    return {"GIT_INDEX_FILE": str(index)} if index else {}


def last_commit(project: Path) -> str:
    """In a repository that has none yet, the empty tree."""
    return commit_named(project, "HEAD") or git_line(project, "hash-object", "-t", "tree", "--stdin")


def uncommitted_names(project: Path, base: str) -> list[str]:
    changed = git_names(project, "diff", "--name-only", "--no-renames", "--relative", base, "--")
    return sorted({*changed, *git_names(project, "ls-files", "--others", "--exclude-standard")})


def add(project: Path, names: Sequence[str], *options: str, index: Path | None = None) -> None:
    variables = {"GIT_LITERAL_PATHSPECS": "1"} | _with_index(index)
    arguments = ("--all", *options, "--pathspec-from-file=-", "--pathspec-file-nul")
    git(project, "add", *arguments, variables=variables, stdin=as_input(names))


def diff_to_files(project: Path, base: str, names: Sequence[str]) -> str:
    """From that commit to these files as they stand. An index of its own leaves the user's as it is."""
    with tempfile.TemporaryDirectory(prefix="nf-") as scratch:
        index = Path(scratch, "index")
        git(project, "read-tree", base, variables={"GIT_INDEX_FILE": str(index)})
        if names:
            add(project, names, "--force", index=index)
        return diff_text(project, "--cached", "--relative", base, "--", index=index)
