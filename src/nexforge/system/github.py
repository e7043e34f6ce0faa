"""GitHub, through its own `gh`. All of it blocks."""

import os
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from nexforge.base.errors import UserError
from nexforge.base.text import clip, decode, last_line
from nexforge.base.wording import t
from nexforge.system.git import complaint_of, git, git_line
from nexforge.system.programs import find_program

MAX_BODY_CHARACTERS = 60_000  # GitHub takes 65,536
GH_SECONDS = 120

_PREFERRED_BY_GH = ("upstream", "github", "origin")
_ADDRESS = re.compile(r"(?:(?!file:)[\w+]+://[^/]+/|[^/:]{2,}:/?)([\w.-]+/[\w.-]+?)(?:\.git)?/?")
_CLOSES = re.compile(
    r"\b(close[sd]?|fix(?:e[sd])?|resolve[sd]?)(?=:?\s*(?:[\w./-]*#\d|gh-\d|https?://))", re.IGNORECASE
)


@dataclass(frozen=True)
class PullRequest:
    branch: str
    base: str
    title: str
    body: str


def closing_nothing(text: str) -> str:
    """GitHub closes the issue that follows such a word as "fixes", in a commit or a pull request."""
    return _CLOSES.sub(r"\1 issue", text)


def remote_to_push_to(checkout: Path) -> str:
    remotes = git(checkout, "remote").decode(errors="replace").split()
    wanted = [git_line(checkout, "config", "remote.pushDefault"), "origin", *(remotes if len(remotes) == 1 else [])]
    remote = next((name for name in wanted if name in remotes), "")
    if not remote:
        raise UserError(t("next.no_remote"), "git")
    return remote


def run_gh(checkout: Path, *arguments: str) -> bytes:
    if not (program := find_program("gh")):
        raise UserError(t("github.no_gh"), "not_found")
    try:
        done = subprocess.run([program, *arguments], cwd=checkout, input=b"", capture_output=True, timeout=GH_SECONDS)
    except subprocess.TimeoutExpired:
        raise UserError(f"gh: {t('check.timed_out')}", "git") from None
    if done.returncode:
        raise UserError(f"gh: {complaint_of(done)}", "git")
    return done.stdout


def open_draft(checkout: Path, remote: str, request: PullRequest, rewrites_body: bool = False) -> str:
    """For a branch that has been pushed. Returns what to tell the user. `rewrites_body` is for one that is open."""
    branch, base = request.branch, request.base
    base_remote, base_repository = _where_gh_opens_it(checkout)
    owner = _repository_at(checkout, remote, "pushurl", "url").partition("/")[0]
    is_from_fork = owner and base_repository and owner.lower() != base_repository.partition("/")[0].lower()
    head = f"{owner}:{branch}" if is_from_fork else branch
    is_base_there = base and git_line(checkout, "ls-remote", "--heads", base_remote or remote, f"refs/heads/{base}")
    words = ["pr", "create", "--draft", "--head", head, *(["--base", base] if is_base_there else [])]
    try:
        printed = _with_body(checkout, [*words, "--title", request.title], request.body)
    except UserError as error:
        complaint = str(error).removeprefix("gh: ")
        if not (existing := re.search(r"already exists:?\s*(\S*)", complaint)):
            raise UserError(t("next.gh_failed", branch=branch, error=complaint), "git") from None
        if rewrites_body:
            _with_body(checkout, ["pr", "edit", head], request.body)
        return t("next.pr_updated", branch=branch, address=existing[1]).rstrip()
    return t("next.pr_opened", branch=branch, address=last_line(decode(printed).strip(), 300)).rstrip()


def _where_gh_opens_it(checkout: Path) -> tuple[str, str]:
    """The remote if there is one, and `owner/name`. `gh` looks there for a branch that has no owner before it."""
    remotes = git(checkout, "remote").decode(errors="replace").split()
    ranks = {name: rank for rank, name in enumerate(_PREFERRED_BY_GH)}
    remotes.sort(key=lambda name: ranks.get(name.lower(), len(ranks)))
    repositories = {name: _repository_at(checkout, name, "url") for name in remotes}
    chosen = [os.environ.get("GH_REPO", "")]
    for name in remotes:
        by_user = git_line(checkout, "config", f"remote.{name}.gh-resolved")  # `gh repo set-default` writes it
        chosen.append(repositories[name] if by_user == "base" else by_user)
    wanted = next(filter(None, [*chosen, *repositories.values()]), "")
    repository = "/".join(wanted.removesuffix(".git").split("/")[-2:])
    remote = next((name for name in remotes if repository and repositories[name].lower() == repository.lower()), "")
    return remote, repository


def _repository_at(checkout: Path, remote: str, *keys: str) -> str:
    """`owner/name`, by the first of these settings that the remote has. Empty for a folder."""
    urls = (git_line(checkout, "config", f"remote.{remote}.{key}") for key in keys)
    found = _ADDRESS.fullmatch(next(filter(None, urls), ""))
    return found[1] if found else ""


def _with_body(checkout: Path, words: list[str], body: str) -> bytes:
    with tempfile.TemporaryDirectory(prefix="nf-") as scratch:
        file = Path(scratch, "body.md")
        file.write_bytes(clip(body, MAX_BODY_CHARACTERS).encode())
        return run_gh(checkout, *words, "--body-file", str(file))
