"""Makes a real commit worse in one of its changed functions. For `replay.py`."""

import re

from nexforge.base.syntax_trees import language_of
from nexforge.proof.breaking.changed_lines import changed_code
from nexforge.proof.syntax import definitions_in

# No test can take these branches. The second line of each is the bug.
_RARE_BRANCH = {
    "python": 'if __import__("os").getenv("A_RARE_CASE"):\n{0}    return 7777\n{0}',
    "go": 'if string([]byte{{}}) == "a rare case" {{\n{0}\tpanic(7777)\n{0}}}\n{0}',
}
_RARE_BRANCH_OF_SCRIPTS = "if (globalThis.process.env.A_RARE_CASE) {{\n{0}  throw new Error('7777');\n{0}}}\n{0}"


def changed_functions(sources):
    """Each with one of its changed lines."""
    lines = (line for file in sources for line in changed_code(file).lines if line.is_worth_testing)
    return {line.function: line for line in lines if line.function and line.breaks and line.trap_of_function}


def with_unrun_bug(sources):
    """A file's name, its new text, and the number of the line with the bug. None if no function has changed."""
    for line in changed_functions(sources).values():
        text, at = line.file.after, line.trap_of_function.start
        indentation = text[text.rfind("\n", 0, at) + 1 : at]
        if not indentation.strip():
            branch = _RARE_BRANCH.get(language_of(line.file.name), _RARE_BRANCH_OF_SCRIPTS).format(indentation)
            return line.file.name, text[:at] + branch + text[at:], text.count("\n", 0, at) + 2
    return None


def without_tests_of_a_function(sources, test_files):
    """A function, and the test files with its new tests taken out and its changed ones as they were.

    A test is a function's if it names it. The function with the fewest is taken, so that others keep theirs.
    """
    found = []
    for function in changed_functions(sources):
        names_it = re.compile(rf"\b{re.escape(function.name.rpartition('.')[2])}\b").search
        edits = {file: list(_edits_in(file, names_it)) for file in test_files if file.after}
        if count := sum(map(len, edits.values())):
            found.append((count, function, edits))
    if not found:
        return None
    _, function, edits = min(found, key=lambda each: each[0])
    texts = {}
    for file, own in edits.items():
        lines = file.after.split("\n")
        for place, replacement in sorted(own, key=lambda edit: -edit[0].start):
            lines[place.start : place.stop] = replacement
        texts[file.name] = "\n".join(lines)
    return function, texts


def _edits_in(file, names_it):
    old_lines = file.before.split("\n")
    old = {(each.groups, each.name): each for own in definitions_in(file.name, file.before).values() for each in own}
    for each in (each for own in definitions_in(file.name, file.after).values() for each in own):
        before = old.get((each.groups, each.name))
        is_a_test = each.assertions and not (before and before.text == each.text)
        if is_a_test and names_it(" ".join([*each.groups, each.text])):
            yield each.lines, old_lines[before.lines.start : before.lines.stop] if before else []
