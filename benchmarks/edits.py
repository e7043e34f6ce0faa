"""What the search for a new syntax error adds to an edit: .venv/bin/python -m benchmarks.edits FOLDER...

It takes each folder's source files as they are, and again without their last closing bracket.
"""

import re
import statistics
import sys
import time
from collections import defaultdict
from pathlib import Path

from benchmarks.machine import machine
from benchmarks.rig import ms
from nexforge.base.syntax_trees import language_of
from nexforge.system.walking import walk
from nexforge.tools.syntax_errors import new_syntax_error

ORDINARY_LINES = 2000


def sources_in(folder):
    """Each with its language."""
    for name, entry in walk(folder, folder, True):
        suffix = name.rpartition(".")[2].replace("yml", "yaml")
        language = language_of(name) or (suffix if suffix in ("json", "toml", "yaml") else "")
        if language and entry.is_file():
            text = Path(entry.path).read_text("utf-8-sig", errors="replace")
            if 0 < text.count("\n") <= ORDINARY_LINES and len(text) <= 100 * ORDINARY_LINES:
                yield language, name, text


def timed(name, before, after):
    began = time.perf_counter()
    told = new_syntax_error(name, before, after, str)
    return bool(told), time.perf_counter() - began


def main():
    good, broken = defaultdict(list), defaultdict(list)
    for folder in sys.argv[1:] or ["."]:
        for language, name, text in sources_in(Path(folder).resolve()):
            good[language].append(timed(name, "", text))
            without_bracket = re.sub(r"(?s)(.*)[)\]}]", r"\1", text, count=1) if re.search(r"[)\]}]", text) else ""
            if without_bracket:
                broken[language].append(timed(name, text, without_bracket))
    for results in (good, broken):
        results["all"] = [each for of_language in results.values() for each in of_language]
    print(f"{machine()}\n\n| language | files | alarms | told when broken | median | p99 | slowest |\n|{'---|' * 7}")
    for language in sorted(good, key=lambda name: (name == "all", name)):
        whole, cut = good[language], broken[language]
        seconds = sorted(each for _, each in whole)
        times = [ms(statistics.median(seconds)), ms(seconds[len(seconds) * 99 // 100]), ms(seconds[-1])]
        counts = [len(whole), sum(told for told, _ in whole), f"{sum(told for told, _ in cut)} of {len(cut)}"]
        print("|", " | ".join(map(str, [language, *counts, *times])), "|")


if __name__ == "__main__":
    main()
