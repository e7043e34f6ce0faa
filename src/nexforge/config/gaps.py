"""The parts of a team's files that NexForge does not use. Each is named once, and always in `nf doctor`."""

import contextlib
import hashlib
from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from nexforge.base.storage import read_or_empty, write_json
from nexforge.base.text import listed, one_line
from nexforge.base.wording import t
from nexforge.config.places import Places
from nexforge.events import Emit, Notice

UNUSED = "unused_files"  # the notice's cause


class Gap(Struct, frozen=True):
    kind: str  # the catalogue has its sentence
    place: str  # the file, or the skill or command
    name: str = ""  # of the setting, the field or the event


class _Told(Struct, frozen=True):
    version: Literal[1] = 1
    digests: frozenset[str] = frozenset()


def gap_lines(gaps: Iterable[Gap]) -> list[str]:
    """One line for each kind, since the same field may stand in a hundred skills."""
    by_kind: dict[str, list[Gap]] = {}
    for gap in gaps:
        by_kind.setdefault(gap.kind, []).append(gap)
    lines = []
    for kind, same in by_kind.items():
        names = list(dict.fromkeys(one_line(gap.name, 80) for gap in same))
        places = list(dict.fromkeys(gap.place for gap in same))
        lines.append(t(f"gap.{kind}", names=listed(names, 30), places=listed(places, 3)))
    return lines


def tell_once(gaps: Iterable[Gap], places: Places, emit: Emit) -> None:
    by_digest = {hashlib.sha256(ascii(gap).encode()).hexdigest()[:16]: gap for gap in gaps}
    if not by_digest:
        return
    file = places.of_checkout.private / "told_gaps.json"
    told = read_or_empty(file, _Told).digests
    new = [gap for digest, gap in by_digest.items() if digest not in told]
    if not new:
        return
    emit(Notice("\n- ".join([t("gap.heading"), *gap_lines(new)]), "warning", UNUSED))
    with contextlib.suppress(OSError):  # then they are told again
        places.of_checkout.make_private()
        write_json(file, _Told(digests=told.union(by_digest)))
