"""Where tickets come from: a folder, one file, or the GitHub issues with a label. All of it blocks."""

import functools
import os
import re
from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec import Struct

from nexforge.backlog.order import in_order
from nexforge.backlog.ticket import MAX_TICKETS, Draft, Ticket, name_from
from nexforge.backlog.ticket_files import Page
from nexforge.base.errors import UserError
from nexforge.base.storage import read_text
from nexforge.base.text import listed, one_line, visible
from nexforge.base.wording import t
from nexforge.commands import MAX_GOAL_FILE_BYTES
from nexforge.config.loading import Config
from nexforge.system.github import run_gh

MAX_FILE_BYTES = 2_000_000  # of one file with all the tickets
MAX_LOOKUPS = 200  # of issues that are needed, and do not have the label

_EXTENSIONS = (".md", ".markdown")
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)


class Source(Struct, frozen=True):
    """One of the two is given."""

    path: str = ""  # absolute
    label: str = ""

    @property
    def title(self) -> str:
        return self.label or Path(self.path).stem

    def __str__(self) -> str:
        return t("backlog.issues_with", label=self.label) if self.label else _as_shown(Path(self.path))


class _Issue(Struct):
    number: int
    title: str
    body: str | None = None
    url: str = ""


def read_tickets(source: Source, config: Config, landed: Sequence[Ticket]) -> tuple[list[Ticket], list[str]]:
    """In an order in which they can land. Also what to warn the user of."""
    warnings: list[str] = []
    path, project = Path(source.path), config.places.project
    if source.label:
        drafts = _from_issues(source.label, config)
    elif path.is_dir():
        drafts = _from_folder(path, config, warnings)
    elif path.is_file():
        drafts = _page(path, config, MAX_FILE_BYTES).as_many_tickets()
    else:
        raise UserError(t("backlog.no_source", path=source), "not_found")
    count = sum(not draft.is_done for draft in drafts)
    if not count:
        raise UserError(t("backlog.all_ticked" if drafts else "backlog.empty", source=source))
    _require_few_enough(count, source)
    looked_up: set[int] = set()

    @functools.cache
    def is_closed(issue: int) -> bool:
        looked_up.add(issue)
        return bool(source.label) and len(looked_up) <= MAX_LOOKUPS and _is_closed(project, issue)

    return in_order(drafts, landed, is_closed), warnings


def _require_few_enough(count: int, source: object) -> None:
    if count > MAX_TICKETS:
        raise UserError(t("backlog.too_many", source=source, limit=MAX_TICKETS))


def _from_folder(folder: Path, config: Config, warnings: list[str]) -> list[Draft]:
    entries = sorted((each for each in folder.iterdir() if not each.name.startswith(".")), key=_by_numbers)
    files = [each for each in entries if each.suffix.lower() in _EXTENSIONS and each.stem.lower() != "readme"]
    if task_list := next((each for each in files if each.stem.lower() == "tasks"), None):
        raise UserError(t("backlog.name_the_file", path=_as_shown(task_list)))
    _require_few_enough(len(files), _as_shown(folder))
    if others := [each.name for each in entries if each not in files and each.stem.lower() != "readme"]:
        warnings.append(t("backlog.not_tickets", names=listed(others, 8)))
    drafts = []
    for file in files:
        if not file.is_file():
            raise UserError(t("backlog.no_source", path=_as_shown(file)), "not_found")
        drafts.append(_page(file, config, MAX_GOAL_FILE_BYTES).as_one_ticket(_printable(file.stem)))
    return drafts


def _from_issues(label: str, config: Config) -> list[Draft]:
    """Comments in HTML are left out, since whoever gave the label could not see them."""
    words = ("--state", "open", "--label", label, "--limit", str(MAX_TICKETS + 1), "--json", "number,title,body,url")
    try:
        issues = msgspec.json.decode(run_gh(config.places.project, "issue", "list", *words), type=list[_Issue])
    except ValueError as error:
        raise UserError(f"gh issue list: {error}", "git") from None
    drafts = []
    for issue in sorted(issues, key=lambda issue: issue.number):
        title = visible(one_line(config.keys.mask(issue.title), 300))
        page = Page(config.keys.mask(_COMMENT.sub("", issue.body or "")), issue.url or f"#{issue.number}")
        drafts.append(page.as_one_ticket(name_from(title) or f"issue-{issue.number}", issue.number, title))
    return drafts


def _is_closed(project: Path, issue: int) -> bool:
    try:
        found = msgspec.json.decode(run_gh(project, "issue", "view", str(issue), "--json", "state"), type=dict)
    except (UserError, ValueError):  # there is no such issue, which is told next
        return False
    return found.get("state") in ("CLOSED", "MERGED")


def _page(file: Path, config: Config, limit: int) -> Page:
    return Page(config.keys.mask(read_text(str(file), limit)), _as_shown(file))


def _by_numbers(file: Path) -> list[str]:
    """So that 2 comes before 10."""
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", file.stem.lower())]


def _as_shown(path: Path) -> str:
    return _printable(str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path))


def _printable(name: str) -> str:
    return visible(os.fsencode(name).decode(errors="replace"))
