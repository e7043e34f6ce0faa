"""Tells the changed files whose lines are judged from prose, settings, generated code and examples."""

import re

from nexforge.base.syntax_trees import MAX_PARSED_CHARACTERS, language_of
from nexforge.proof.protection.edited_tests import EditedFile

MAX_LINE_CHARACTERS = 2000  # a longer line was not written by hand
HEAD_CHARACTERS = 1000  # in which a generator leaves its mark

_PROSE = re.compile(
    r"""\.(?:md|mdx|rst|adoc|lock|sum|png|jpe?g|gif|svg|ico|webp|pdf)$
      | (?:^|/)(?:docs?/.*\.txt|CHANGE|NEWS|HISTORY|AUTHORS|LICEN[CS]E|NOTICE|CONTRIBUT|CODEOWNERS|README|\.git)""",
    re.IGNORECASE | re.VERBOSE,
)
_SETTINGS = re.compile(
    r"""\.(?:toml|ini|cfg|conf|ya?ml|jsonc?|properties)$
      | (?:^|/)(?:\.[^/]+|(?:requirements|constraints)[^/]*(?:/[^/]+)?\.(?:txt|in)|MANIFEST\.in|Pipfile|py\.typed)$""",
    re.IGNORECASE | re.VERBOSE,
)
_BUILD_SETTINGS = re.compile(r"(?:^|/)(?:setup\.py|docs?/(?:\w+/)?conf\.py|[^/]+\.config\.[cm]?[jt]s|\.\w+rc\.c?js)$")
_GENERATED_NAME = re.compile(
    r"[.-]min\.[cm]?js$|_pb2(?:_grpc)?\.py$|\.pb\.(?:go|cc|h)$|(?:^|/)(?:_?vendor|node_modules)/"
)
_GENERATED_MARK = re.compile(r"^\W*(?:@generated\b|.*\bgenerated\b.*\bdo not edit\b)", re.IGNORECASE | re.MULTILINE)
_RARELY_TESTED = re.compile(r"(?:^|/)(?:examples?|docs?|bench(?:es|marks?)?|scripts|fuzz(?:ing)?|migrations)/")


def is_prose(name: str) -> bool:
    return not language_of(name) and bool(_PROSE.search(name))


def is_prose_or_settings(name: str) -> bool:
    if language_of(name):
        return bool(_BUILD_SETTINGS.search(name))
    return is_prose(name) or bool(_SETTINGS.search(name))


def is_generated(file: EditedFile) -> bool:
    """A mark that is put into a hand-written file does not make it so."""
    if _GENERATED_NAME.search(file.name) or len(file.after) > MAX_PARSED_CHARACTERS:
        return True
    texts = [text for text in (file.before, file.after) if text]
    return all(_GENERATED_MARK.search(text[:HEAD_CHARACTERS]) for text in texts)


def is_rarely_tested(name: str) -> bool:
    """Such a file is judged only if a test runs it."""
    return bool(_RARELY_TESTED.search(name))
