"""Compares the verdicts of `nf prove` with plain runs of all the tests, on a sample of a real change's lines.

    python benchmarks/truth.py REPO --check CMD [--base HEAD~1] [-n 100]

For each line of the sample, each of its breaks is written into a copy of the repository, and the check is run by a
shell with no NexForge around it. The line is noticed if the check then fails or hangs, and does so after building.
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from queue import SimpleQueue

from nexforge.proof.breaking.changed_lines import changed_code
from nexforge.proof.protection.conventions import role_of
from nexforge.proof.protection.edited_tests import EditedFile
from nexforge.proof.protection.protected_files import ANY_RUNNER

MEMORY_KB = 4_000_000  # that broken code may take


def fails(project, check, seconds):
    """None if it does not build."""
    words = ["timeout", "-s", "KILL", str(seconds), "bash", "-c", f"ulimit -d {MEMORY_KB}; {check}"]
    variables = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    done = subprocess.run(words, cwd=project, env=variables, capture_output=True, text=True, errors="replace")
    return None if "[build failed]" in done.stdout else bool(done.returncode)


def is_noticed_cold(project, line, check, seconds):
    """None if none of its breaks builds."""
    path, text, verdict = project / line.file.name, line.file.after, None
    for each in line.breaks:
        path.write_bytes((text[: each.start] + each.replacement + text[each.end :]).encode())
        has_failed = fails(project, check, seconds)
        verdict = verdict if has_failed is None else has_failed
        if has_failed:
            break
    path.write_bytes(text.encode())
    return verdict


def changed_lines(project, base, left_out):
    def git(*words):
        return subprocess.run(["git", *words], cwd=project, capture_output=True).stdout.decode()

    for name in git("diff", "--name-only", "--diff-filter=AM", base).splitlines():
        if not role_of(name, ANY_RUNNER) and name not in left_out:
            file = EditedFile(name, git("show", f"{base}:{name}"), (project / name).read_bytes().decode())
            yield from (line for line in changed_code(file).lines if line.breaks and line.is_worth_testing)


def compare(arguments, scratch):
    copies = SimpleQueue()
    for number in range(os.cpu_count()):
        copies.put(shutil.copytree(arguments.repo, scratch / str(number), symlinks=True))
    words = [sys.executable, "-m", "nexforge", "prove", "--base", arguments.base, "--check", arguments.check, "--json"]
    found = json.loads(subprocess.run(words, cwd=scratch / "0", capture_output=True).stdout.splitlines()[-1])
    began = time.monotonic()
    if found["proof"] == "none" or found["untried_lines"] or fails(scratch / "0", arguments.check, 900):
        sys.exit("The check must pass, and every line must be judged.")
    seconds = round(5 + 4 * (time.monotonic() - began))
    gaps = {(each["file"], each["line"]) for each in found["unnoticed"] if not each["removed"]}
    lines = list(changed_lines(scratch / "0", arguments.base, found["left_out"]))
    sample = random.Random(0).sample(lines, min(arguments.lines, len(lines)))

    def both_verdicts(line):
        project = copies.get()
        cold = is_noticed_cold(project, line, arguments.check, seconds)
        copies.put(project)
        return line, (line.file.name, line.number) not in gaps, cold

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        verdicts = [each for each in pool.map(both_verdicts, sample) if each[2] is not None]
    differing = [(line, warm) for line, warm, cold in verdicts if warm != cold]
    falsely = sum(warm for _, warm in differing)
    print(f"{arguments.repo.name}: {len(verdicts)} lines, {len(differing)} differ, {falsely} falsely noticed")
    for line, warm in differing:
        print(f"  {line.file.name}:{line.number} is {'noticed' if warm else 'missed'} only when warm")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("repo", type=Path)
    parser.add_argument("--check", required=True)
    parser.add_argument("--base", default="HEAD~1")
    parser.add_argument("-n", "--lines", type=int, default=100)
    with tempfile.TemporaryDirectory(prefix="truth-") as folder:
        os.environ["NEXFORGE_HOME"] = f"{folder}/home"
        compare(parser.parse_args(), Path(folder))


if __name__ == "__main__":
    main()
