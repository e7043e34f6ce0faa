"""The plugin interface. A plugin is a module with a function `register(plugin: Plugin)`; see the manual."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, TypeVar

__all__ = ["Plugin", "Prompt"]


@dataclass(frozen=True)
class Prompt:
    """What a command returns to have `text` sent to the model, as the user's message."""

    text: str


_Tool = TypeVar("_Tool", bound=Callable[..., object])
_Command = TypeVar("_Command", bound=Callable[[str], str | Prompt | Awaitable[str | Prompt | None] | None])


class Plugin(Protocol):
    """What a plugin's `register` function is given."""

    @property
    def project(self) -> Path:
        """The project's folder."""

    def tool(self, *, read_only: bool = False) -> Callable[[_Tool], _Tool]:
        """Offers a function to the model, by its name, its docstring and its typed arguments.

        A read-only tool needs no approval, and is offered in safe mode and plan mode too.
        """

    def command(self, name: str) -> Callable[[_Command], _Command]:
        """Adds `/name`. The function gets what was typed after it, and text that it returns is shown."""

    def skills(self, folder: Path) -> None:
        """Adds the skill in `folder/SKILL.md`, and each in `folder/*/SKILL.md`."""
