"""Differences between two snapshots, as text."""

import re
import stat
import time
from collections.abc import Callable, Container
from dataclasses import dataclass, field

from msgspec import Struct

from nexforge.base.line_diff import unified_diff
from nexforge.base.text import clip, decode, is_binary
from nexforge.snapshots.store import Difference
from nexforge.snapshots.taking import Snapshots

MAX_DIFFED_BYTES = 5_000_000
MAX_COUNTED_FILES, MAX_COUNTING_SECONDS = 2000, 5
MAX_EXCERPT_CHARACTERS = 16_000
MAX_EXCERPT_FILES = 40
CUT_NOTE_CHARACTERS = 80  # a cut of less would save nothing
MAX_CHARACTERS_OF_QUOTED_FILE = 2500


class FileSummary(Struct, frozen=True):
    name: str
    change: str  # added, changed or removed
    lines_added: int | None = None  # None past the limit
    lines_removed: int | None = None


@dataclass(frozen=True)
class FileDiff:
    """One changed file, as the faces show it."""

    name: str
    change: str  # added, changed or removed
    is_protected: bool
    text: Callable[[], str] = field(repr=False)  # works out the unified diff, which is slow for a large file


def file_diff(snapshots: Snapshots, difference: Difference, protected: Container[str] = ()) -> FileDiff:
    name = snapshots.mask(difference.name)
    return FileDiff(
        name, change_of(difference), name in protected, lambda: snapshots.mask(diff_of(snapshots, difference))
    )


def change_of(difference: Difference) -> str:
    if not difference.after:
        return "removed"
    return "changed" if difference.before else "added"


def diff_of(snapshots: Snapshots, difference: Difference) -> str:
    name, old, new = difference.name, difference.before, difference.after
    head = f"--- a/{name}\n+++ b/{name}\n"
    if old and new and old.digest == new.digest:
        return f"{head}(mode {stat.filemode(old.mode)} -> {stat.filemode(new.mode)})"
    before, after = snapshots.content(old), snapshots.content(new)
    if before is None or after is None or max(len(before), len(after)) > MAX_DIFFED_BYTES:
        return f"{head}(no diff: too large, or unreadable)"
    if is_binary(before) or is_binary(after):
        return f"{head}(binary, {len(before):,} -> {len(after):,} bytes)"
    return unified_diff(name, decode(before), decode(after))


def diff_for_model(snapshots: Snapshots, change: Difference, withheld: Container[str] = ()) -> str:
    """An ignored file may hold secrets, so it is only named."""
    if change.is_ignored or change.name in withheld:
        why = "ignored by git or denied by a rule, so its content is not shown"
        return f"--- a/{change.name}\n+++ b/{change.name}\n({why})"
    return diff_of(snapshots, change)


def excerpted(differences: list[Difference]) -> list[Difference]:
    """Those that the director gets a diff of. Files that existed come first: that is where a test gets weakened."""
    return sorted(differences, key=lambda each: (each.is_ignored, not each.before))[:MAX_EXCERPT_FILES]


def excerpt_of(
    snapshots: Snapshots, differences: list[Difference], withheld: Container[str], quoted: Container[str] = ()
) -> str:
    """For the director. It is shown the tests of the `quoted` files elsewhere, so a new one of those gets less room."""

    def diff(change: Difference) -> str:
        if snapshots.abandoned.is_set():  # the goal has ended, and its process waits for this thread
            raise InterruptedError
        return diff_for_model(snapshots, change, withheld)

    chosen = excerpted(differences)
    diffs = [snapshots.mask(diff(each)) for each in chosen]
    for index, each in enumerate(chosen):
        if each.name in quoted and not each.before:
            diffs[index] = _clipped(diffs[index], MAX_CHARACTERS_OF_QUOTED_FILE)
    # Small diffs go whole and large ones share the rest, so that a lock file cannot crowd out a one-line change.
    characters_left = MAX_EXCERPT_CHARACTERS
    for done, index in enumerate(sorted(range(len(diffs)), key=lambda index: len(diffs[index]))):
        diffs[index] = _clipped(diffs[index], max(characters_left // (len(diffs) - done), 200))
        characters_left -= len(diffs[index])
    if len(differences) > len(chosen):
        diffs.append(f"[no diff for {len(differences) - len(chosen)} more files]")
    return "\n".join(diffs)


def _clipped(diff: str, limit: int) -> str:
    """It says which lines are left out, so that one read finds them."""
    if len(diff) <= limit + CUT_NOTE_CHARACTERS:
        return diff
    first, last = _line_at_end_of(diff[: limit // 2]), _line_at_end_of(diff[: -(limit // 2)])
    return clip(diff, limit, f"read the file, lines {first}-{last}")


def _line_at_end_of(diff: str) -> int:
    """In the new file."""
    _, _, hunk = diff.rpartition("\n@@ -")
    start = re.match(r"[\d,]+ \+(\d+)", hunk)
    if not start:
        return 1
    lines = [line for line in hunk.split("\n")[1:] if not line.startswith("-")]
    return max(int(start[1]) + len(lines) - 1, 1)


def line_counts(diff: str) -> tuple[int, int]:
    marks = [line[:1] for line in diff.split("\n")[2:]]
    return marks.count("+"), marks.count("-")


def summary_of(snapshots: Snapshots, differences: list[Difference]) -> list[FileSummary]:
    summaries, deadline = [], time.monotonic() + MAX_COUNTING_SECONDS
    for number, each in enumerate(differences):
        if number < MAX_COUNTED_FILES and time.monotonic() < deadline:
            summaries.append(FileSummary(each.name, change_of(each), *line_counts(diff_of(snapshots, each))))
        else:
            summaries.append(FileSummary(each.name, change_of(each)))
    return summaries
