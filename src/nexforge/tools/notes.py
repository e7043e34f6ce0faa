"""Notes that outlive a chat: Markdown files, of the project or of the user."""

import math
import re
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from nexforge.base.line_diff import unified_diff
from nexforge.base.storage import write_atomically
from nexforge.base.text import clip, decode, one_line
from nexforge.tools.tool import Access, Plan, ToolError, tool
from nexforge.tools.workspace import Workspace

MAX_NOTES, MAX_NOTE_BYTES = 5000, 1_000_000
SHOWN_CHARACTERS = 2000
_CHINESE = "\u3400-\u9fff"
_SCOPES = {"project": ["project"], "global": ["global"], "all": ["project", "global"]}


@tool(Access.READ)
def kb_search(
    workspace: Workspace, query: str, scope: str = "all", top_k: Annotated[int, Meta(ge=1, le=50)] = 5
) -> str:
    """Search saved notes. scope: project, global or all."""
    if scope.lower() not in _SCOPES:
        raise ToolError("scope must be project, global or all.")
    notes = [
        (f"{name}: {file.name}", workspace.keys.mask(decode(file.read_bytes())).strip())
        for name in _SCOPES[scope.lower()]
        for file in sorted(_folder(workspace, name).glob("*.[mM][dD]"))[:MAX_NOTES]
        if file.is_file() and not file.is_symlink() and file.stat().st_size <= MAX_NOTE_BYTES
    ]
    texts = [f"{name.partition(' ')[2]}\n{text}".casefold() for name, text in notes]
    scores = [0.0] * len(notes)
    terms = _terms(query)
    for term in terms:
        counts = [text.count(term) for text in texts]
        rarity = math.log(1 + len(notes) / max(sum(map(bool, counts)), 1))
        scores = [score + rarity * count / (count + 1) for score, count in zip(scores, counts, strict=True)]
    best = sorted((at for at, score in enumerate(scores) if score), key=lambda at: -scores[at])[:top_k]
    found = [f"[{notes[at][0]}]\n{_excerpt(notes[at][1], terms)}" for at in best]
    return "\n\n".join(found) or f"Nothing in {len(notes)} note(s) matches."


@tool(Access.WRITE)
def kb_write(
    workspace: Workspace, content: Annotated[str, Meta(max_length=100_000)], scope: str = "project", title: str = ""
) -> Plan:
    """Save a note for later chats. scope: project or global."""
    if scope.lower() not in ("project", "global") or not content.strip():
        raise ToolError("scope must be project or global, and content must not be empty.")
    content = workspace.keys.mask(content).strip()
    title = one_line(workspace.keys.mask(title).strip() or content, 80)
    # The prefix keeps a title such as "con" from naming a device on Windows.
    slug = "-".join(["note", *re.findall(r"[^\W_]+", title.lower())])[:60]
    file = _folder(workspace, scope.lower()) / f"{slug}.md"
    if file.is_symlink() or (file.exists() and file.stat().st_size + len(content.encode()) > MAX_NOTE_BYTES):
        raise ToolError("A note of that title cannot be added to. Choose another title.")

    def texts() -> tuple[str, str]:
        before = decode(file.read_bytes()) if file.exists() else ""
        if content in before:
            return before, before
        beginning = before.rstrip() or f"# {title}"
        return before, f"{beginning}\n\n{content}\n"

    def carry_out() -> str:
        if scope.lower() == "project":
            workspace.places.of_checkout.make_local()
        write_atomically(file, texts()[1].encode())
        return f"Saved in the {scope.lower()} note {file.name}."

    return Plan(unified_diff(f"{scope.lower()}: {file.name}", *texts()), carry_out)


def _folder(workspace: Workspace, scope: str) -> Path:
    if scope == "global":
        return workspace.places.home / "notes"
    folder = workspace.places.of_checkout.local / "notes"
    if folder.resolve() != folder:
        raise ToolError("The project's notes are behind a link, and are not used. Try scope=global.")
    return folder


def _terms(query: str) -> list[str]:
    """Words without a common English ending, and each pair of Chinese characters, since Chinese has no spaces."""
    terms = []
    for word in re.findall(f"[{_CHINESE}]+|[^\\W{_CHINESE}]+", query.casefold()[:500]):
        if re.match(f"[{_CHINESE}]", word):
            terms += [word[at : at + 2] for at in range(max(len(word) - 1, 1))]
        else:
            terms.append(re.sub(r"(?<=\w{4})(ments?|ing|ed|es|s)$", "", word))
    return list(dict.fromkeys(terms))


def _excerpt(text: str, terms: list[str]) -> str:
    if len(text) > SHOWN_CHARACTERS:
        fitting = []
        for part in text.split("\n\n"):
            if any(term in part.casefold() for term in terms):
                fitting.append(part)
        text = "\n\n".join(fitting) or text
    return clip(text, SHOWN_CHARACTERS)
