"""Skills: folders of instructions, of which the model sees one line until it needs the rest."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from msgspec import Struct

from nexforge.agent.extensions.front_matter import description_of, split_front_matter
from nexforge.base.text import decode, is_binary, listed, one_line
from nexforge.base.wording import t
from nexforge.config.places import FOLDER, Places
from nexforge.tools.tool import Access, Tool, ToolError
from nexforge.tools.workspace import Workspace

MAX_SKILLS, MAX_SKILL_BYTES, MAX_DESCRIPTION = 100, 200_000, 500
SKILL_FILE = "[Ss][Kk][Ii][Ll][Ll].[Mm][Dd]"


class Skill(Struct, frozen=True):
    """A folder with a `SKILL.md`."""

    name: str
    description: str
    folder: Path
    body: str


def project_skill_folders(places: Places) -> list[Path]:
    """They need no trust, being text."""
    shared = [folder / name for folder in places.folders_from_top for name in (".claude", ".agents")]
    files = (file for at in (*shared, places.project / FOLDER) for file in sorted(at.glob(f"skills/*/{SKILL_FILE}")))
    return [file.parent for file in files if places.is_own_file(file.parent)]


def read_skills(folders: Iterable[Path], problems: list[str]) -> dict[str, Skill]:
    """Of two with one name, the later wins."""
    skills: dict[str, Skill] = {}
    for folder in folders:
        for file in sorted([*folder.glob(SKILL_FILE), *folder.glob(f"*/{SKILL_FILE}")]):
            try:
                skill = _skill_in(file)
            except (OSError, ValueError) as error:
                problems.append(t("plugin.bad_skill", path=file, error=error))
                continue
            if len(skills) < MAX_SKILLS or skill.name in skills:
                skills[skill.name] = skill
            else:
                problems.append(t("plugin.bad_skill", path=file, error=t("plugin.too_many", limit=MAX_SKILLS)))
    return skills


def skill_tool(skills: Mapping[str, Skill]) -> Tool:
    def use_skill(workspace: Workspace, name: str, file: str = "") -> str:
        if not (skill := skills.get(name.strip().lower())):
            raise ToolError(f"There is no such skill. There are: {', '.join(skills)}.")
        if file:
            try:
                return _text_of(skill.folder / file, skill.folder)
            except (OSError, ValueError) as error:
                raise ToolError(str(error)) from None
        others = [each for each in skill.folder.rglob("*") if each.is_file() and not each.match(SKILL_FILE)]
        names = listed(sorted(each.relative_to(skill.folder).as_posix() for each in others), 30)
        return skill.body + (names and f"\n\n[Its other files, in {skill.folder}: {names}]")

    summaries = " ".join(f"[{skill.name}] {skill.description}" for skill in skills.values())
    use_skill.__doc__ = f"Read a skill's instructions, or one of its files, before a task that it fits. {summaries}"
    return Tool(use_skill, Access.FETCH)


def _skill_in(file: Path) -> Skill:
    fields, body = split_front_matter(_text_of(file, file.parent))
    if not body:
        raise ValueError(t("plugin.empty_skill"))
    name = one_line(fields.get("name") or file.parent.name, 64).lower()
    return Skill(name, one_line(description_of(fields, body), MAX_DESCRIPTION), file.parent, body)


def _text_of(file: Path, folder: Path) -> str:
    if not file.resolve().is_relative_to(folder.resolve()):
        raise ValueError(t("plugin.outside_skill"))
    if not file.is_file() or file.stat().st_size > MAX_SKILL_BYTES or is_binary(data := file.read_bytes()):
        raise ValueError(t("plugin.not_skill_text", limit=f"{MAX_SKILL_BYTES:,}"))
    return decode(data)
