"""What proof knows of each language and its test runners. Adding one is a module here, and its entry below."""

import re
from collections.abc import Callable
from pathlib import Path

from nexforge.proof.scope import Read
from nexforge.proof.test_runners.cmake import CMake
from nexforge.proof.test_runners.go import Go
from nexforge.proof.test_runners.interface import Ecosystem, Patterns
from nexforge.proof.test_runners.java import Java
from nexforge.proof.test_runners.make import Make
from nexforge.proof.test_runners.node import Node
from nexforge.proof.test_runners.php import Php
from nexforge.proof.test_runners.python import Python
from nexforge.proof.test_runners.ruby import Ruby
from nexforge.proof.test_runners.rust import Rust

# Each is asked about every check, since a project can mix them and a script can call any.
ECOSYSTEMS: tuple[Ecosystem, ...] = (Make(), Node(), Rust(), Go(), Python(), Java(), CMake(), Ruby(), Php())
CACHE_FOLDERS = [each.cache_folder for each in ECOSYSTEMS if each.cache_folder]


def any_pattern(choose: Callable[[Patterns], str], around: str = "{}") -> re.Pattern[str]:
    """One of their patterns, of all ecosystems together. It stands for the `{}` in `around`."""
    either = "|".join(filter(None, (choose(each.patterns) for each in ECOSYSTEMS)))
    return re.compile(around.replace("{}", f"(?:{either})"), re.MULTILINE)


def own_test_commands(root: Path, read: Read) -> tuple[str, ...]:
    """The commands that run a project's own tests, as its files suggest them."""
    commands = []
    for ecosystem in ECOSYSTEMS:
        if command := ecosystem.own_test_command(root, read):
            if ecosystem.runs_the_others:
                return (command,)
            commands.append(command)
    return tuple(commands)
