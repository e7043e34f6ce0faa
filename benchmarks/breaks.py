"""Times `nf prove` beside three mutation tools, on the same changes of Python, with all of the machine's cores.

    python benchmarks/breaks.py --python VENV/bin/python [--base HEAD~1] [--patience 4] 'REPO [PYTEST ARGUMENTS]'...
    python benchmarks/breaks.py --growth

That Python must have pytest, catchscore, mutmut, irradiate and what the tests need. Each tool gets its own copy of the
repository, in which the tests have run once. A peer is stopped when it has taken `--patience` times NexForge's time.
`--growth` needs no peer: it times made-up changes of more and more lines.
"""

import argparse
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

NF = [sys.executable, "-m", "nexforge"]
CORES = str(len(psutil.Process().cpu_affinity()) if sys.platform == "linux" else os.cpu_count())


@dataclass
class Timed:
    seconds: float
    output: str
    exit_code: int | None  # None if it was stopped
    megabytes: float  # the most that the process itself held, without those that it started


def timed(words, folder, limit=None):
    with tempfile.TemporaryFile() as output:
        began, peak = time.monotonic(), 0
        process = psutil.Popen(words, cwd=folder, stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.STDOUT)
        while (exit_code := process.poll()) is None and not (limit and time.monotonic() - began > limit):
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.05)
        seconds = time.monotonic() - began
        if exit_code is None:
            for each in [*process.children(recursive=True), process]:
                subprocess.run(["kill", "-9", str(each.pid)], capture_output=True)
        output.seek(0)
        return Timed(seconds, output.read().decode(errors="replace"), exit_code, peak / 1e6)


def proved(folder, base, check):
    run = timed([*NF, "prove", "--base", base, "--check", check, "--json"], folder)
    found = json.loads(run.output.splitlines()[-1])
    if found["proof"] == "none" or found["lines"]["untried"]:
        sys.exit(f"NexForge has not judged every line:\n{run.output[-2000:]}")
    return run, sum(found["lines"].values())


class Change:
    def __init__(self, described, python, base, scratch):
        repo, *self.tests = shlex.split(described)
        self.repo, self.python, self.base, self.scratch = Path(repo).resolve(), python, base, scratch
        self.check = shlex.join([str(python), "-m", "pytest", "-q", *self.tests])
        names = subprocess.check_output(["git", "diff", "--name-only", base], cwd=self.repo, text=True).split()
        self.sources = [name for name in names if name.endswith(".py") and "test" not in name]
        top, *rest = Path(self.sources[0]).parts
        self.package = f"src/{rest[0]}" if top == "src" else top

    def copy(self):
        folder = self.scratch / "project"
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(self.repo, folder, symlinks=True)
        subprocess.run(self.check, shell=True, cwd=folder, check=True, capture_output=True)
        return folder

    def catchscore(self, _):
        return ["--base", self.base, "--pytest", self.check, "--max-mutants", "1000", "--json", "--jobs", CORES]

    def mutmut(self, folder):
        others = [each.name for each in folder.iterdir() if each.is_dir() and each.name not in (".git", "src")]
        settings = {
            "source_paths": [self.package],
            "only_mutate": self.sources,
            "also_copy": [name for name in others if name != self.package],
            "pytest_add_cli_args_test_selection": self.tests,
        }
        lines = [f"{key} = {json.dumps(value)}" for key, value in settings.items()]
        with (folder / "pyproject.toml").open("a") as file:
            print("\n[tool.mutmut]", *lines, sep="\n", file=file)
        return ["run", "--max-children", CORES]

    def irradiate(self, _):
        first, *others = self.tests or ["tests"]
        tests = ["--tests-dir", first, *(f"--pytest-args={each}" for each in others)]
        return ["run", self.package, "--diff", self.base, "--workers", CORES, "--python", str(self.python), *tests]


def race(arguments, scratch):
    print(f"| change | lines | `nf prove` | catchscore | mutmut | irradiate | share of the fastest |\n{'|---' * 7}|")
    for described in arguments.changes:
        change = Change(described, arguments.python.absolute(), arguments.base, scratch)
        ours, lines = proved(change.copy(), change.base, change.check)
        cells, times = [], []
        for peer in arguments.peer or ("catchscore", "mutmut", "irradiate"):
            folder = change.copy()
            words = [change.python.with_name(peer), *getattr(change, peer)(folder)]
            run = timed(words, folder, arguments.patience * ours.seconds)
            if run.exit_code:
                print(f"{peer} failed on {change.repo.name}:\n{run.output[-800:]}", file=sys.stderr)
                cells.append("failed")
                continue
            times.append(run.seconds)
            cells.append(f"{run.seconds:.1f} s" if run.exit_code == 0 else f"over {run.seconds:.0f} s")
        share = f"{ours.seconds / min(times):.2f}" if times else ""
        print(f"| {change.repo.name} | {lines} | {ours.seconds:.1f} s | {' | '.join(cells)} | {share} |", flush=True)


def growth(scratch):
    print("| lines | seconds | NexForge's own memory |\n|---|---|---|")
    for functions in (10, 100, 1000):
        folder = scratch / str(functions)
        folder.mkdir()
        git = ["git", "-c", "user.name=bench", "-c", "user.email=bench@localhost"]
        for words in (["init", "-q"], ["commit", "-q", "--allow-empty", "-m", "start"]):
            subprocess.run([*git, *words], cwd=folder, check=True)
        for module in range(functions // 10):
            numbers = range(10 * module, 10 * module + 10)
            (folder / f"fees{module}.py").write_text("".join(map(_function, numbers)))
            (folder / f"test_{module}.py").write_text(f"from fees{module} import *\n" + "".join(map(_test, numbers)))
        run, lines = proved(folder, "HEAD", shlex.join([sys.executable, "-m", "pytest", "-q"]))
        print(f"| {lines:,} | {run.seconds:.1f} | {run.megabytes:.0f} MB |", flush=True)


def _function(n):
    return f"def fee{n}(a):\n    if a > {n}:\n        return a * {n + 2}\n    return a + {n + 1}\n"


def _test(n):
    return f"def test_{n}():\n    assert (fee{n}({n}), fee{n}({n + 1})) == ({2 * n + 1}, {(n + 1) * (n + 2)})\n"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("changes", nargs="*", metavar="'REPO [PYTEST ARGUMENTS]'")
    parser.add_argument("--python", type=Path, default=Path(sys.executable))
    parser.add_argument("--base", default="HEAD~1")
    parser.add_argument("--patience", type=float, default=4)
    parser.add_argument("--peer", action="append", choices=("catchscore", "mutmut", "irradiate"), help="only these")
    parser.add_argument("--growth", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="breaks-") as folder:
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ.update(NEXFORGE_HOME=f"{folder}/home", PYTHONPATH="src")
        if arguments.growth:
            growth(Path(folder))
        else:
            race(arguments, Path(folder))


if __name__ == "__main__":
    main()
