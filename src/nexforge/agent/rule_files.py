"""Finds and reads the rules of one folder: `AGENTS.md` or `CLAUDE.md`, `.claude/rules/`, and what they import."""

import itertools
import os
import re
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from nexforge.agent.extensions.front_matter import split_front_matter
from nexforge.base.errors import UserError
from nexforge.base.mentions import MAX_MENTIONS, MENTION, possible_names
from nexforge.base.storage import read_text
from nexforge.base.text import clip
from nexforge.base.wording import t
from nexforge.config.gaps import Gap
from nexforge.config.loading import Config
from nexforge.config.places import typed_path
from nexforge.config.team_folders import CLAUDE, claude_home, markdown_files, shown_name
from nexforge.events import Emit, Notice
from nexforge.tools.workspace import Workspace

MAX_RULES_CHARACTERS, MAX_RULES_BYTES = 40_000, 50_000_000  # of one file
MAX_IMPORTS, MAX_FILES = 20, 200  # for one file, and in one `rules/`
AGENTS, CLAUDES, LOCAL = "agents.md", "claude.md", "claude.local.md"  # in any letter case

_CODE_SPAN = re.compile(r"(?<!`)(`{1,9})(?!`).{1,1000}?(?<!`)\1(?!`)")
_LINE_FOR_ONE_IMPORT = re.compile(r"(?:[-*] )?@\S+\.md[ \t]*", re.IGNORECASE)


class RulesFile(Struct, frozen=True):
    name: str  # as seen from the project
    text: str
    globs: tuple[str, ...] = ()  # if there are any, it holds only for the files that fit one


class RulesReader:
    """It gives each file once, however many others import it."""

    def __init__(self, workspace: Workspace, config: Config, emit: Emit) -> None:
        self._workspace, self._places, self._may_read, self._emit = workspace, workspace.places, config.may_read, emit
        self._included: set[Path] = set()
        self.gaps: list[Gap] = []

    def of_user(self) -> list[RulesFile]:
        found = self._main_files([self._places.home, claude_home()], is_users=True)
        return found + self._in_rules_folder(claude_home(), is_users=True)

    def of_folder(self, folder: Path) -> list[RulesFile]:
        """Git may ignore the personal ones, and then a goal's worktree lacks them."""
        twins = [folder]
        if self._places.worktree:
            twins.append(self._places.checkout_top / folder.relative_to(self._places.worktree))
        found = self._main_files([folder, folder / CLAUDE])
        with_rules = next((each for each in twins if (each / CLAUDE / "rules").is_dir()), folder)
        found += self._in_rules_folder(with_rules / CLAUDE)
        if local := next(filter(None, (_file_in(each, LOCAL) for each in twins)), None):
            found += self._read(local)
        return found

    def of_subfolder(self, folder: Path) -> list[RulesFile]:
        """A context may lack these, so another subfolder gets the same imports again."""
        included = self._included
        found = self.of_folder(folder)
        self._included = included
        return found

    def _main_files(self, folders: list[Path], is_users: bool = False) -> list[RulesFile]:
        """A team that has both kinds mostly keeps the same in each, which would be paid for twice."""
        for_all = [file for folder in folders if (file := _file_in(folder, AGENTS))]
        for_claude = [file for folder in folders if (file := _file_in(folder, CLAUDES))]
        found = [each for path in for_all or for_claude for each in self._read(path, is_users)]
        for file in for_claude if for_all else ():
            if file.resolve() not in self._included and _has_more_than(file, for_all[0]):
                self.gaps.append(Gap("shadowed", shown_name(file, self._places)))
        return found

    def _in_rules_folder(self, parent: Path, is_users: bool = False) -> list[RulesFile]:
        files = markdown_files(parent / "rules", None if is_users else self._may_read)
        found = []
        for count, path in enumerate(files):
            if count == MAX_FILES:
                self.gaps.append(Gap("too_many_rules", shown_name(parent / "rules", self._places), str(MAX_FILES)))
                break
            found += self._read(path, is_users, has_fields=True)
        return found

    def _read(self, path: Path, is_users: bool = False, has_fields: bool = False) -> list[RulesFile]:
        """The file, and after it those that it imports inside a sentence."""
        if not (is_users or self._may_read(path)):
            self._warn(t("file.unreadable", path=shown_name(path, self._places), error=t("turn.rules_outside")))
            return []
        if path.resolve() in self._included:
            return []
        imports = _Imports(is_users, {*self._included, path.resolve()})
        globs: tuple[str, ...] = ()
        try:
            text = read_text(str(path), MAX_RULES_BYTES)
            if has_fields:
                fields, text = split_front_matter(text)
                globs = tuple(fields.items("paths") or fields.items("globs"))
            texts = {path: self._with_imports(text, path, imports)} | imports.texts
        except UserError as error:
            self._warn(str(error))
            return []
        if not globs:
            self._included = imports.included
        return [self._as_rules(file, text, globs) for file, text in texts.items() if text.strip()]

    def _as_rules(self, path: Path, text: str, globs: tuple[str, ...]) -> RulesFile:
        name, text = shown_name(path, self._places), self._workspace.keys.mask(text).strip()
        if len(text) > MAX_RULES_CHARACTERS:
            self._warn(t("turn.rules_cut", path=name, limit=f"{MAX_RULES_CHARACTERS:,}"))
        return RulesFile(name, clip(text, MAX_RULES_CHARACTERS, f"read them in {name}"), globs)

    def _with_imports(self, text: str, path: Path, imports: "_Imports") -> str:
        """A line that is only `@docs/style.md` is replaced. Other imported texts are added to `imports`."""
        if path.suffix.lower() != ".md" or not (MENTION.search(text) or "<!--" in text):
            return text
        lines = []
        for line, is_code in _lines_without_comments(text):
            for file in () if is_code else self._files_named_in(line, path, imports):
                if (imported := self._imported(file, path, imports)) is None:
                    continue
                if _LINE_FOR_ONE_IMPORT.fullmatch(line):
                    line = imported
                else:
                    imports.texts[file] = imported
            lines.append(line)
        return "\n".join(lines)

    def _files_named_in(self, line: str, path: Path, imports: "_Imports") -> list[Path]:
        files = []
        for mention in itertools.islice(MENTION.finditer(_CODE_SPAN.sub("", line[:10_000])), imports.mentions_left):
            imports.mentions_left -= 1
            names = possible_names(mention)
            candidates = (os.path.realpath(path.parent / typed_path(name)) for name in names if "\0" not in name)
            if file := next(filter(os.path.isfile, candidates), None):
                files.append(Path(file))
            elif missing := next((name for name in names if name.lower().endswith(".md")), None):
                self.gaps.append(Gap("import_missing", shown_name(path, self._places), missing))
        return files

    def _imported(self, file: Path, importer: Path, imports: "_Imports") -> str | None:
        """Only the user's own rules may name any folder. A dot file, such as `.env`, is nobody's rule."""
        if file in imports.included:
            return None
        is_secret = file.name.startswith(".") and file.suffix.lower() != ".md"
        is_secret |= self._workspace.is_credential(file) or bool(self._workspace.permissions.denial_of("read", file))
        if is_secret or imports.count == MAX_IMPORTS or not (imports.are_users or self._may_read(file)):
            self.gaps.append(Gap("import_refused", shown_name(importer, self._places), shown_name(file, self._places)))
            return None
        imports.included.add(file)
        imports.count += 1
        try:
            return self._with_imports(read_text(str(file), MAX_RULES_BYTES), file, imports)
        except UserError as error:
            self._warn(str(error))
            return None

    def _warn(self, text: str) -> None:
        self._emit(Notice(text, "warning"))


class _Imports(Struct):
    """Those of one rules file, at any depth."""

    are_users: bool
    included: set[Path]
    texts: dict[Path, str] = {}
    count: int = 0
    mentions_left: int = MAX_MENTIONS


def _lines_without_comments(text: str) -> Iterator[tuple[str, bool]]:
    """Each with whether it is code. A block of `<!-- … -->` is a note for people, and would cost tokens."""
    from markdown_it import MarkdownIt

    code: set[int] = set()
    comments: set[int] = set()
    for token in MarkdownIt().disable("inline").parse(text[: 10 * MAX_RULES_CHARACTERS]):
        content = token.content.strip()
        is_comment = content.startswith("<!--") and content.find("-->") == len(content) - 3
        if token.type in ("fence", "code_block"):
            code.update(range(*token.map or (0, 0)))
        elif token.type == "html_block" and is_comment:
            comments.update(range(*token.map or (0, 0)))
    for number, line in enumerate(text.split("\n")):
        if number not in comments:
            yield line, number in code


def _file_in(folder: Path, wanted: str) -> Path | None:
    try:
        names = sorted(os.listdir(folder))  # noqa: PTH208 (a Path for each entry is slow in a large folder)
    except OSError:
        return None
    files = (folder / name for name in names if name.lower() == wanted)
    return next((file for file in files if file.is_file()), None)


def _has_more_than(file: Path, other: Path) -> bool:
    """False for a copy, a link, and a file that only imports the other."""
    try:
        lines, known = (set(read_text(str(each), MAX_RULES_BYTES).split("\n")) for each in (file, other))
    except UserError:
        return False
    return any(line.strip() and AGENTS not in line.lower() for line in lines - known)
