"""Reads a check's command line, and the scripts that it leads to, for what it runs."""

import posixpath
import re
from collections.abc import Callable, Iterable

from nexforge.proof.scope import TEST_SCRIPT_NAME, CheckScope, Read, SimpleCommand, simple_commands
from nexforge.proof.test_runners import ECOSYSTEMS

MAX_SCRIPTS = 50

_LINTERS = frozenset({"shellcheck"}).union(*(each.linters for each in ECOSYSTEMS))
_INSPECTING_PROGRAMS = _LINTERS | {"grep", "test", "[", "[[", "true", "false", "wc", "ls", "echo", "cd", "git"}
_ANSWERS = re.compile(r"expected|golden", re.IGNORECASE)
_SCRIPT_ENDING = re.compile(r"(?:^|/)[^./]+$|\.(?:sh|bash|bats|py|[cm]?js|ts|rb|pl|php|ps1|bat|cmd|mk)$")
_WORD = re.compile(r"[\w.:/@+-]+")

Paths = Callable[[Iterable[str]], set[str]]  # the project's files that these words could name


def scope_of(command: str, read: Read, root: str, is_late: bool = False) -> CheckScope:
    """`is_late` is for a check that was added after the work began."""
    typed = list(simple_commands(command))
    folders = _folders_of(command, typed, root)

    def paths(words: Iterable[str]) -> set[str]:
        return {name for word in words for name in _in_project(word.partition("::")[0], folders, root)}

    inner_lines = [line for ecosystem in ECOSYSTEMS for line in ecosystem.inner_commands(typed, folders, read)]
    run = typed + [each for line in inner_lines for each in simple_commands(line)]
    named = paths(word for each in typed for word in each.words)
    for ecosystem in ECOSYSTEMS:
        named |= paths(word for each in typed for word in ecosystem.files_in(each).modules)
    files = [ecosystem.files_in(each) for each in run for ecosystem in ECOSYSTEMS]
    check_files = paths(_own_scripts(run, is_late)) | paths(word for each in files for word in each.scripts)
    texts = {"": command} | {name: read(name) or "" for name in check_files}
    _follow(texts, check_files, folders, paths, read)
    text = "\n".join(texts.values())
    words = frozenset(posixpath.basename(word.lstrip("@-")) for word in _WORD.findall(text))
    with_settings = {*folders, *(f"{name}/" for name in named)}
    return CheckScope(
        command=command,
        text=text,
        words=words,
        folders=folders,
        named=frozenset(named),
        check_files=frozenset(check_files),
        given_to_runner=frozenset(paths(word for each in files for word in each.tests)),
        test_globs=frozenset(glob for each in ECOSYSTEMS for glob in each.test_globs(text, with_settings, read)),
        linters=_LINTERS & words,
        only_inspects=all(each.program in _INSPECTING_PROGRAMS for each in typed),
    )


def _folders_of(command: str, typed: list[SimpleCommand], root: str) -> tuple[str, ...]:
    moves = [each.words[1] for each in typed if each.program == "cd" and len(each.words) > 1]
    moves += re.findall(r"(?:\s-C|--prefix|--directory)[ =]?([\w./-]+)", command)
    return ("", *(f"{name}/" for move in moves for name in _in_project(move, ("",), root)))


def _own_scripts(run: list[SimpleCommand], is_late: bool) -> list[str]:
    """A script is the work's subject if its output is captured or nobody approved it, unless its name says test."""
    return [
        each.script
        for each in run
        if each.script and (TEST_SCRIPT_NAME.search(each.script) or not (each.is_captured or is_late))
    ]


def _follow(texts: dict[str, str], check_files: set[str], folders: tuple[str, ...], paths: Paths, read: Read) -> None:
    """Adds the tasks that the texts call, the test scripts that those name, and any file of expected output."""
    while len(texts) < MAX_SCRIPTS:
        words = {}
        for key, text in texts.items():
            words[key] = {word.lstrip("@-") for word in _WORD.findall(text)}
        all_words = set().union(*words.values())
        in_scripts = set().union(*(found for key, found in words.items() if key))
        more = {key: text for each in ECOSYSTEMS for key, text in each.task_texts(all_words, folders, read).items()}
        for word in sorted(all_words):
            is_script = word in in_scripts and TEST_SCRIPT_NAME.search(word) and _SCRIPT_ENDING.search(word)
            if not (is_script or _ANSWERS.search(word)):
                continue
            for name in paths([word]) - texts.keys():
                content = read(name)
                if content is not None:
                    check_files.add(name)
                    more[name] = content if is_script else ""
        if more.keys() <= texts.keys():
            return
        texts |= more


def _in_project(word: str, folders: tuple[str, ...], root: str) -> list[str]:
    word = word.removeprefix(f"{root}/")
    names = [posixpath.normpath(folder + word) for folder in folders if word and not re.match(r"[-/~]|\w:/", word)]
    return [name for name in names if name != "." and name.partition("/")[0] != ".." and len(name) < 1000]
