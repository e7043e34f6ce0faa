"""Skills: folders of instructions, of which the model sees one line until it needs the rest."""

import itertools
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from msgspec import Struct

from nexforge.agent.extensions.front_matter import description_of
from nexforge.agent.extensions.instructions import MAX_FILE_BYTES, Instructions
from nexforge.base.errors import UserError
from nexforge.base.text import decode, is_binary, listed, one_line
from nexforge.base.wording import t
from nexforge.config.loading import Config
from nexforge.config.places import FOLDER
from nexforge.config.team_folders import CLAUDE, claude_home
from nexforge.tools.tool import Access, Tool, ToolError
from nexforge.tools.workspace import Workspace, refuse_if_denied

MAX_SKILLS, MAX_OFFERED = 1000, 100  # each that the model is offered costs tokens in every request
MAX_DESCRIPTION, MAX_OTHER_FILES = 1536, 1000
SKILL_FILE = "[Ss][Kk][Ii][Ll][Ll].[Mm][Dd]"


class Skill(Struct, frozen=True):
    """A folder with a `SKILL.md`."""

    name: str
    file: Path
    instructions: Instructions

    @property
    def description(self) -> str:
        fields = self.instructions.fields
        whole = f"{description_of(fields, self.instructions.body)} {fields.text('when-to-use')}"
        return one_line(whole, MAX_DESCRIPTION)

    @property
    def is_for_model(self) -> bool:
        return not self.instructions.fields.is_on("disable-model-invocation", default=False)

    @property
    def is_for_user(self) -> bool:
        return self.instructions.fields.is_on("user-invocable", default=True)


def skill_files(config: Config, plugin_folders: Iterable[Path]) -> Iterator[Path]:
    """The user's, and then the project's. These need no trust, being text."""
    places = config.places.of_checkout
    for folder in (*plugin_folders, claude_home() / "skills", places.home / "skills"):
        yield from sorted([*folder.glob(SKILL_FILE), *folder.glob(f"*/{SKILL_FILE}")])
    shared = [folder / name for folder in places.folders_from_top for name in (CLAUDE, ".agents")]
    for folder in (*shared, places.project / FOLDER):
        yield from filter(config.may_read, sorted(folder.glob(f"skills/*/{SKILL_FILE}")))


def read_skills(files: Iterable[Path], problems: list[str]) -> dict[str, Skill]:
    """Of two with one name, the later wins."""
    skills: dict[str, Skill] = {}
    for count, file in enumerate(files):
        if count == MAX_SKILLS:
            problems.append(t("plugin.bad_skill", path=file, error=t("plugin.too_many", limit=MAX_SKILLS)))
            break
        try:
            instructions = Instructions.of(_text_of(file), file.parent, counts_from_zero=True)
        except (OSError, ValueError, UserError) as error:
            problems.append(t("plugin.bad_skill", path=file, error=error))
            continue
        name = one_line(instructions.fields.text("name") or file.parent.name, 64).lower()
        if name in skills and skills[name].file.parent.parent == file.parent.parent:  # copied, and not renamed
            name = file.parent.name.lower()
        skills.pop(name, None)
        skills[name] = Skill(name, file, instructions)
    return skills


def offered_skills(skills: Mapping[str, Skill]) -> dict[str, Skill]:
    """Past the limit, the project's stay."""
    for_model = [skill for skill in skills.values() if skill.is_for_model]
    return {skill.name: skill for skill in for_model[-MAX_OFFERED:]}


def skill_tool(skills: Mapping[str, Skill]) -> Tool:
    """Of a skill that only the user can start, it gives the other files, which its text may name."""
    offered = offered_skills(skills)

    def use_skill(workspace: Workspace, name: str, file: str = "") -> str:
        skill = (skills if file else offered).get(name.strip().lower())
        if not skill:
            raise ToolError(f"There is no such skill. There are: {', '.join(offered) or 'none'}.")
        if file:
            return _other_file(skill, file, workspace)
        names = listed(sorted(itertools.islice(_other_names(skill), MAX_OTHER_FILES)), 30)
        text = skill.instructions.filled_with("", workspace.root_for_commands)
        return text + (names and f"\n\n[Its other files, in {skill.file.parent}: {names}]")

    summaries = " ".join(f"[{skill.name}] {skill.description}" for skill in offered.values())
    use_skill.__doc__ = f"Read a skill's instructions, or one of its files, before a task that it fits. {summaries}"
    return Tool(use_skill, Access.FETCH)


def _other_names(skill: Skill) -> Iterator[str]:
    for folder, _, names in os.walk(skill.file.parent):
        paths = (Path(folder, name) for name in names)
        yield from (path.relative_to(skill.file.parent).as_posix() for path in paths if path != skill.file)


def _other_file(skill: Skill, name: str, workspace: Workspace) -> str:
    folder = skill.file.parent
    try:
        file = (folder / name).resolve()
        # Where each file is a link, as a manager of dot files makes them, they lie beside the true `SKILL.md`.
        is_linked_set = (folder / name).is_symlink() and not workspace.places.of_checkout.is_own_file(folder)
        homes = [folder.resolve(), *([skill.file.resolve().parent] if is_linked_set else [])]
        if not any(map(file.is_relative_to, homes)):
            raise ValueError(t("plugin.outside_skill"))
        if not skill.is_for_model and file.samefile(skill.file):
            raise ValueError("Only the user can start this skill.")
        refuse_if_denied(workspace.permissions.denial_of("read", file))
        return _text_of(file)
    except (OSError, ValueError) as error:
        raise ToolError(str(error)) from None


def _text_of(file: Path) -> str:
    if not file.is_file() or file.stat().st_size > MAX_FILE_BYTES or is_binary(data := file.read_bytes()):
        raise ValueError(t("plugin.not_skill_text", limit=f"{MAX_FILE_BYTES:,}"))
    return decode(data)
