"""The batch file."""

import hashlib
import os
import re
import typing
import unicodedata
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from nexforge.base.errors import UserError
from nexforge.base.wording import t
from nexforge.commands import MAX_TEXT_CHARACTERS, Terms
from nexforge.config.layer import read_checked
from nexforge.config.loading import Config
from nexforge.config.places import typed_path
from nexforge.config.settings import Dollars, Names
from nexforge.display.figures import MAX_COUNT, parse_duration
from nexforge.events import MeasureKind
from nexforge.goal.service import Goals

MAX_GOALS = 1000
_NAME = re.compile(r"\w([\w .+-]{0,58}[\w+-])?")  # a folder's, on any system
_URL = re.compile(r"[a-z+]+://|[\w.-]+@[\w.-]+:", re.IGNORECASE)
_Line = Annotated[str, Meta(max_length=4000, pattern=r"\A[^\x00-\x1f]*\Z")]


class Defaults(Struct, frozen=True):
    """The `[defaults]` table, whose keys a goal can have too."""

    project: _Line = ""
    ref: _Line = ""
    text: Annotated[str, Meta(max_length=MAX_TEXT_CHARACTERS)] = ""
    checks: Names = ()
    protect: Names = ()
    unprotect: Names = ()
    max_rounds: Annotated[int, Meta(ge=0, le=MAX_COUNT)] | None = None
    budget_usd: Dollars = 0
    time_limit: str | float = "0"
    off_peak: bool | None = None
    developer: str | None = None
    allow_failing: Names = ()
    waive: tuple[int, ...] = ()
    require: Literal["guarded", "partly", "proved"] | None = None
    proof_time: str | None = None
    junit: Names = ()
    minimize: str | None = None
    maximize: str | None = None
    faster: str | None = None
    target: str | float | None = None


class Entry(Defaults, frozen=True):
    """One `[[goal]]` table, with the defaults filled in."""

    name: str = ""

    @property
    def is_remote(self) -> bool:
        return bool(_URL.match(self.project))

    @property
    def task(self) -> str:
        """A digest. When it changes, earlier work no longer counts."""
        parts = (without_login(self.project), self.ref, self.text, self.checks, self.protect, self.unprotect)
        measure = (self.minimize, self.maximize, self.faster)
        return hashlib.sha256(msgspec.json.encode((*parts, measure) if any(measure) else parts)).hexdigest()[:16]

    def folder_from(self, start: Path) -> Path:
        return start / typed_path(self.project.replace("\\", "/"))

    @property
    def terms(self) -> Terms:
        return Terms(
            text=self.text,
            checks=self.checks,
            protect=self.protect,
            unprotect=self.unprotect,
            max_rounds=self.max_rounds,
            budget_usd=self.budget_usd,
            time_limit=parse_duration(str(self.time_limit)),
            off_peak=self.off_peak,
            developer=self.developer,
            allow_failing=self.allow_failing,
            waive=self.waive,
            require=self.require,
            proof_time=None if self.proof_time is None else parse_duration(self.proof_time),
            junit=self.junit,
            minimize=self.minimize,
            maximize=self.maximize,
            faster=self.faster,
            target=self.target,
        )


class _File(Struct):
    version: Literal[1] = 1
    budget_usd: Dollars = 0
    defaults: Defaults = Defaults()
    goal: Annotated[tuple[Entry, ...], Meta(max_length=MAX_GOALS)] = ()


class Batch(Struct, frozen=True):
    """A batch file that has been read and checked."""

    folder: Path  # that paths in the file start from
    budget_usd: float
    entries: list[Entry]


def read_batch(path: Path, config: Config) -> Batch:
    if not path.is_file():
        raise UserError(t("batch.no_file", path=path))
    unknown: list[str] = []
    given = read_checked(path, _File, unknown, "batch.unknown_key")
    if unknown:  # a mistyped `checks` would spend the night and prove nothing
        raise UserError("\n".join(unknown[:10]))
    if not given.get("goal"):
        raise UserError(t("batch.no_goals", path=path))
    start = path.resolve().parent
    entries: dict[str, Entry] = {}
    for number, table in enumerate(given["goal"], 1):
        try:
            merged = _with_defaults(table, given.get("defaults", {}))
            entry = _checked(msgspec.convert(merged, Entry, strict=False), start, config)
            if entries.setdefault(entry.name.casefold(), entry) is not entry:
                raise UserError(t("batch.name_twice", name=entry.name))
        except UserError as error:
            raise UserError(t("batch.in_goal", path=path, number=number, error=error)) from None
    budget = float(given.get("budget_usd", config.settings.goal.budget_usd))
    return Batch(start, budget, list(entries.values()))


def without_login(text: str) -> str:
    return re.sub(r"(https?://)[^/\s]+@", r"\1", text, flags=re.IGNORECASE)


def _with_defaults(table: dict[str, object], defaults: dict[str, object]) -> dict[str, object]:
    """A goal's own measure takes the place of the default one, whichever kind each is."""
    kinds = typing.get_args(MeasureKind)
    replaced = kinds if any(kind in table for kind in kinds) else ()
    return {key: value for key, value in defaults.items() if key not in replaced} | table


def _checked(entry: Entry, start: Path, config: Config) -> Entry:
    for key in ("project", "text"):
        if not getattr(entry, key):
            raise UserError(t("batch.missing", key=key))
    whole = entry.project if entry.is_remote else os.path.normpath(entry.folder_from(start))
    name = entry.name or re.split(r"[/\\:]", whole.rstrip("/"))[-1].removesuffix(".git")
    if not _NAME.fullmatch(name := unicodedata.normalize("NFC", name)):
        raise UserError(t("batch.bad_name", name=name[:80]))
    Goals.check_terms(config, entry.terms)
    return replace(entry, name=name, text=config.keys.mask(entry.text))
