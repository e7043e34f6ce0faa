"""A goal's clone, and the patch that is made of it."""

import os
import tempfile
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from nexforge.base.errors import UserError
from nexforge.base.storage import remove
from nexforge.base.wording import t
from nexforge.batch.git import commit_named, git
from nexforge.batch.source import Source
from nexforge.config.places import FOLDER
from nexforge.events import Emit, Notice
from nexforge.snapshots.scanning import is_work
from nexforge.system.project import Project


async def make_clone(clone: Project, source: Source, emit: Emit) -> str:
    """Returns its commit. It keeps no remote, so that nothing can be pushed from it by a slip."""
    remove(clone.root)
    clone.root.mkdir(parents=True)
    if source.pack:
        await git(clone, "init", "-q")
        await git(clone, "index-pack", "--stdin", stdin=source.pack)
        (clone.root / ".git/shallow").write_bytes(f"{source.ref}\n".encode())
    else:  # through a hard link, a write in the clone would reach the user's own objects
        await git(clone, "clone", "-q", "--no-checkout", "--no-hardlinks", "--", source.repository, ".")
    commit = await commit_named(clone, source.ref or "HEAD") or await _fetched(clone, source.ref or "HEAD")
    await git(clone, "checkout", "-q", "--detach", commit)
    if (clone.root / ".gitmodules").exists():
        try:
            await git(clone, "submodule", "update", "--init", "--recursive", "-q")
        except UserError as error:
            emit(Notice(t("batch.no_submodules", error=error), "warning"))
    if not source.pack:
        await git(clone, "remote", "remove", "origin")
    project = clone.root / source.subfolder
    if project.resolve() != project or not project.is_dir():
        raise UserError(t("batch.no_project", path=source.subfolder))
    local = project / FOLDER
    if local.is_symlink():
        remove(local)
    else:  # a stranger's goals
        remove(local / "goal")
        remove(local / "goal_archive")
    return commit


async def _fetched(clone: Project, ref: str) -> str:
    """What a clone leaves behind, such as a pull request's head."""
    try:
        await git(clone, "fetch", "-q", "--no-write-fetch-head", "--", "origin", f"{ref}:refs/nexforge/base")
    except UserError:
        raise UserError(t("batch.no_such_ref", ref=ref)) from None
    return await commit_named(clone, "refs/nexforge/base")


@dataclass(frozen=True)
class Patch:
    data: bytes
    left_out: list[str]  # the goal's files that no patch can hold, being in a repository of their own
    by_products: list[str]  # the new files that are not the goal's


async def patch_of(clone: Project, base: str, made: Collection[str] | None) -> Patch:
    """Every change to a tracked file, and the new files among those that the goal `made`: the rest are by-products."""
    paths = ("--", ".", f":(exclude,glob)**/{FOLDER}/**", f":(exclude,glob)**/{FOLDER}")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        index = {"GIT_INDEX_FILE": str(Path(folder, "index"))}
        await git(clone, "read-tree", base, variables=index)
        listed = await git(clone, "ls-files", "-z", "-t", "-c", "-o", "--exclude-standard", *paths, variables=index)
        is_new = {os.fsdecode(line[2:]): line[:1] == b"?" for line in listed.split(b"\0") if line}
        # Git lists no ignored file, and none inside another repository.
        unlisted = {name for name in made or () if name not in is_new and os.path.lexists(clone.root / name)}
        left_out = {name for name in unlisted if _is_in_another_repository(clone.root, name)}
        is_new |= dict.fromkeys(sorted(unlisted - left_out), True)
        taken = [
            name for name, new in is_new.items() if not new or (name[-1] != "/" and (made is None or name in made))
        ]
        names = b"".join(os.fsencode(name) + b"\0" for name in taken)
        await git(
            clone, "update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=names, variables=index
        )
        patch = await git(clone, "diff-index", "--cached", "--patch", "--binary", base, variables=index)
    by_products = [name for name in is_new.keys() - {*taken} if name[-1] != "/" and is_work(name)]
    return Patch(clone.keys.mask_bytes(patch), sorted(left_out), sorted(by_products))


def _is_in_another_repository(root: Path, name: str) -> bool:
    return any(os.path.lexists(root / folder / ".git") for folder in Path(name).parents[:-1])
