"""Which commands a rule such as `npm test *` covers, and which rule to suggest for a command."""

import re
import shlex

ANY_ARGUMENTS = " *"  # ends a rule that is a prefix
MAX_COMMAND_CHARACTERS = 10_000  # no prefix covers a longer one

# One program with its arguments, in which the shell runs and redirects nothing else. All that is not listed is refused.
_BARE = r"[\w \t@%+=:,./*?~^\[\]-]"
_PLAIN_IN_POSIX = re.compile(rf"""(?>(?:{_BARE}|'[^'\n]*+'|"[^"$`\\!\n]*+")+)""")
# cmd.exe and PowerShell each quote in their own way, so there quotes protect nothing.
_PLAIN_ON_WINDOWS = re.compile(r"""(?>(?:[\w \t+=:,./*?~\\\[\]-]|"[\w \t+=:,./*?~\\\[\]-]*+")+)""")
# Programs that test, build or only look. For any other, such as `rm` or `python`, the whole command is suggested.
_WORTH_A_PREFIX = re.compile(
    r"""(?:(?:uv|poetry|pdm|pipenv|hatch)\ run\ |bundle\ exec\ |npx\ |(?:pnpm|yarn)\ exec\ )?
        (?:[\w./-]*/)?
        (?: python[\d.]*\ -m\ (?:pytest|unittest|mypy|ruff\ \w+|flake8|black|tox)
          | (?:npm|pnpm|yarn|bun)\ (?:test|lint|build|run\ \w[\w:-]*)
          | git\ (?:diff|status|log|show|blame|add|ls-files)
          | (?:cargo|go|dotnet|swift)\ (?:test|build|check|clippy|vet|fmt)
          | (?:make|mvn|gradle|gradlew|just|ruff)\ \w[\w:-]*
          | pytest|tox|mypy|pyright|flake8|black|jest|vitest|tsc|eslint|prettier|rspec|ctest|ls|wc
        )(?=\ |$)""",
    re.VERBOSE,
)


def plain_words(command: str, is_posix: bool) -> list[str] | None:
    """None for a chain, a pipe, a substitution, a variable, a redirection, and whatever else is not plainly words."""
    command = command.strip()
    if len(command) > MAX_COMMAND_CHARACTERS:
        return None
    if not (_PLAIN_IN_POSIX if is_posix else _PLAIN_ON_WINDOWS).fullmatch(command):
        return None
    return shlex.split(command if is_posix else command.replace("\\", "/"))


def has_prefix(command: str, prefix: str, is_posix: bool) -> bool:
    words, start = plain_words(command, is_posix), plain_words(prefix, is_posix)
    return bool(words and start and words[: len(start)] == start)


def suggested_rule(command: str, is_posix: bool) -> str:
    found = plain_words(command, is_posix) and _WORTH_A_PREFIX.match(command.strip())
    return found[0] + ANY_ARGUMENTS if found else command
