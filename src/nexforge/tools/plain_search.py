"""Stands in for ripgrep where it is not installed, and prints as it does.

It runs as a process of its own, because nothing else can interrupt a runaway regular expression.
"""

import contextlib
import os
import re
import sys
from pathlib import Path

from nexforge.base.text import decode, is_binary, lines_of
from nexforge.system.walking import walk

MAX_FILE_BYTES = 50_000_000


def main(pattern: str, target: str, context: int, columns: int, mark: str) -> None:
    try:
        expression = re.compile(pattern)
    except re.error as error:
        sys.exit(f"regex parse error: {error}")
    root = Path.cwd()
    names = [target]
    if (root / target).is_dir():
        names = [name for name, entry in walk(root, root / target) if entry.is_file(follow_symlinks=False)]
    for name in names:
        lines = _lines_in(root / name)
        hits = {}
        for number, line in enumerate(lines):
            if found := expression.search(line):
                hits[number] = found.start()
        near = {number for hit in hits for number in range(max(hit - context, 0), min(hit + context + 1, len(lines)))}
        for number in sorted(near):
            line, at = lines[number], hits.get(number)
            marked = f"-{line}" if at is None else f":{line[:at]}{mark}{line[at:]}"
            row = f"{number + 1}{marked[:columns]}\n"
            sys.stdout.buffer.write(b"./" + os.fsencode(name) + b"\0" + row.encode())


def _lines_in(file: Path) -> list[str]:
    with contextlib.suppress(OSError):
        if file.stat().st_size <= MAX_FILE_BYTES and not is_binary(data := file.read_bytes()):
            return lines_of(decode(data))
    return []


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4]), sys.argv[5])
