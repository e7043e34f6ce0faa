"""What a server has refused for one model, kept so that no later start has to be refused again."""

import contextlib
import time
from pathlib import Path
from typing import Literal

from msgspec import Struct

from nexforge.base.storage import read_or_empty, write_json

KEPT_SECONDS = 30 * 86_400  # servers are updated


class Refused(Struct, frozen=True):
    """What requests must do without."""

    parts: frozenset[str] = frozenset()
    reply_cap: int = 0  # the highest that it takes
    at: float = 0


class _File(Struct):
    version: Literal[1] = 1
    models: dict[str, Refused] = {}


def remembered(home: Path, name: str) -> Refused:
    return _current(home).get(name, Refused())


def remember(home: Path, name: str, refused: Refused) -> None:
    _write(home, _current(home) | {name: Refused(refused.parts, refused.reply_cap, round(time.time()))})


def forget(home: Path, name: str) -> None:
    if (models := _current(home)).pop(name, None):
        _write(home, models)


def _write(home: Path, models: dict[str, Refused]) -> None:
    with contextlib.suppress(OSError):  # it holds for this run, and is learned again in the next
        write_json(home / "refusals.json", _File(models=models))


def _current(home: Path) -> dict[str, Refused]:
    stored = read_or_empty(home / "refusals.json", _File).models
    return {name: each for name, each in stored.items() if time.time() - each.at < KEPT_SECONDS}
