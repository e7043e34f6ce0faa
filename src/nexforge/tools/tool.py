"""What a tool is: one typed function, its docstring, and its access class."""

import enum
import functools
import inspect
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal, Protocol

import msgspec
from msgspec import Struct

from nexforge.base.images import Image

MAX_RESULT_CHARACTERS = 24_000

# `outside` is a command that would leave a chat's sandbox.
Subject = Literal["edit", "command", "outside", "address", "browser", "call"]


class Access(enum.Enum):
    """What a tool does to the project, which decides whether it needs approval."""

    READ = "read"  # returns text
    FETCH = "fetch"  # as READ, but from outside the project
    WRITE = "write"  # returns a `Plan`, so that it can be shown before it is carried out
    RUN = "run"  # is approved first, unless it takes `ask` and does that itself
    WAIT = "wait"  # needs no approval, and keeps its place among the calls of a step

    @property
    def only_reads(self) -> bool:
        return self in (Access.READ, Access.FETCH)


class ToolError(Exception):
    """A failed call. Its text goes to the model, so it says what to do instead."""


class Ask(Protocol):
    """The way in which a tool asks for the user's approval itself."""

    async def __call__(self, subject: Subject, detail: str, always_covers: str = "") -> None:
        """Raises `ToolError` if the user declines. An "always" covers the detail, or `always_covers` if given."""


class Result(Struct, frozen=True):
    """What a tool gives that has more than text."""

    text: str
    images: tuple[Image, ...] = ()
    diff: str = ""  # for the user


class FileChange(Struct, frozen=True):
    """One file before and after a planned edit."""

    path: Path
    name: str
    before: bytes | None  # None for a new file
    after: bytes
    note: str = ""  # for the model


class Plan(Struct, frozen=True):
    """A change to files that has been worked out and not yet made."""

    shown: str
    carry_out: Callable[[], str]
    paths: tuple[Path, ...] = ()  # the files and folders of the project that it changes
    can_be_undone: bool = True
    changes: Sequence[FileChange] = ()  # if it writes text files


class Tool(Struct, frozen=True, dict=True):
    """A function that a model can call.

    The function takes the workspace, then the model's arguments, then `ask` by keyword if it wants it.
    """

    function: Callable[..., Any]
    access: Access

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def description(self) -> str:
        return " ".join((self.function.__doc__ or "").split())

    @functools.cached_property
    def asks_itself(self) -> bool:
        ask = inspect.signature(self.function).parameters.get("ask")
        return ask is not None and ask.annotation is Ask

    @functools.cached_property
    def _arguments(self) -> type[msgspec.Struct]:
        fields: list[Any] = []
        for parameter in self._signature():
            if parameter.default is parameter.empty:
                fields.append((parameter.name, parameter.annotation))
            else:
                fields.append((parameter.name, parameter.annotation, parameter.default))
        return msgspec.defstruct(self.name, fields, forbid_unknown_fields=True, kw_only=True)

    def _signature(self) -> list[inspect.Parameter]:
        _workspace, *parameters = inspect.signature(self.function).parameters.values()
        return [parameter for parameter in parameters if parameter.annotation is not Ask]

    @functools.cached_property
    def parameters(self) -> dict[str, Any]:
        """A JSON schema with no references and no word to spare: it is sent with every request."""
        schema = msgspec.json.schema(self._arguments)

        def lean(node: dict[str, Any]) -> dict[str, Any]:
            if "$ref" in node:
                node = schema["$defs"][node["$ref"].rpartition("/")[2]]
            kept = {key: node[key] for key in ("type", "enum", "required", "default", "description") if node.get(key)}
            if "properties" in node:
                kept["properties"] = {name: lean(child) for name, child in node["properties"].items()}
            if "items" in node:
                kept["items"] = lean(node["items"])
            if "anyOf" in node:
                kept["anyOf"] = [lean(child) for child in node["anyOf"]]
            return kept

        return lean(schema)

    def parse(self, given: dict[str, Any]) -> dict[str, Any]:
        """Models send null for "not given", and numbers in quotes."""
        present = {name: value for name, value in given.items() if value is not None}
        try:
            return msgspec.structs.asdict(msgspec.convert(present, self._arguments, strict=False))
        except msgspec.ValidationError as error:
            required = self.parameters.get("required", [])
            names = ", ".join(name if name in required else f"{name}?" for name in self.parameters["properties"])
            raise ToolError(f"Bad arguments: {error}. Call it as {self.name}({names}).") from None


def tool(access: Access) -> Callable[[Callable[..., Any]], Tool]:
    return lambda function: Tool(function, access)


def call_text(name: str, arguments: dict[str, Any]) -> str:
    """A call as the user is shown it for approval, whole."""
    encoded = msgspec.json.encode(arguments, enc_hook=str)
    return f"{name} {msgspec.json.format(encoded).decode()}" if arguments else name
