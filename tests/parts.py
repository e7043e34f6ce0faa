"""The programs and files that some tests need. A test that lacks one is skipped, and says which."""

import functools
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from nexforge.system.sandbox import available_sandbox

# The tests have no network, so Java's libraries and Maven's plugins are those of Debian's packages.
JARS, MAVEN_REPOSITORY = Path("/usr/share/java"), Path("/usr/share/maven-repo")
_MAVEN_PLUGINS = [
    MAVEN_REPOSITORY / f"org/apache/maven/plugins/maven-{name}-plugin" for name in ("compiler", "resources", "surefire")
]
_ALSO_NEEDED = {
    "cargo": ["cc"],
    "cargo-nextest": ["cargo", "cc"],
    "ctest": ["cmake", "c++", "make"],
    "gradle": ["javac", JARS / "junit4.jar", JARS / "hamcrest.jar"],
    "make": ["cc"],
    "mvn": ["javac", MAVEN_REPOSITORY / "junit/junit", *_MAVEN_PLUGINS],
    "npm": ["node"],
}
# A toolchain's manager, or macOS, puts these on the PATH with nothing behind them.
_MAY_BE_A_STUB = {"cargo": "--version", "cc": "--version", "javac": "-version"}


def need(program):
    """`sandbox` is one that works. CI has every part, so there a missing one fails the test."""
    for part in (program, *_ALSO_NEEDED.get(program, ())):
        if not _is_there(part):
            give_up = pytest.fail if os.getenv("TESTS_NEED_EVERY_PROGRAM") else pytest.skip
            give_up(f"this test needs {part}")


def _is_there(part):
    if isinstance(part, Path):
        return part.exists()
    if part == "sandbox":
        return bool(available_sandbox())
    program = shutil.which(part)
    if program and part in _MAY_BE_A_STUB:
        return _runs(program, _MAY_BE_A_STUB[part])
    return bool(program)


@functools.cache
def _runs(*words):
    return subprocess.run(words, capture_output=True).returncode == 0
