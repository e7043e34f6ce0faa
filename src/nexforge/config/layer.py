"""One TOML file, checked against its types and brought to their spelling."""

import difflib
import re
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, inspect

from nexforge.base.errors import UserError
from nexforge.base.wording import t
from nexforge.config.toml_files import plain_key, read_toml

_SYNONYMS = {
    "supervised": "review",
    "openai_compatible": "openai",
    # Claude Code's names.
    "acceptedits": "edits",
    "accept_edits": "edits",
    "pretooluse": "before_tool",
    "posttooluse": "after_tool",
    "userpromptsubmit": "prompt",
    "stop": "turn_end",
    "notification": "needs_you",
}
_SWITCHES = {"yes": True, "on": True, "no": False, "off": False}
_PLURALS = {
    "providers": "provider",
    "server": "servers",
    "goals": "goal",
    "check": "checks",
    "default": "defaults",
    "hook": "hooks",
    "tool": "tools",
}
_GROUPED_NUMBER = re.compile(r"\d{1,3}([, ]\d{3})+")


def read_checked(
    path: Path, shape: type[Struct], warnings: list[str], unknown: str = "config.unknown_key"
) -> dict[str, Any]:
    """Only what the file sets, so that files can be laid over each other."""
    raw = read_toml(path)
    if not raw:
        return {}
    schema = inspect.type_info(shape)

    def tidy_table(value: dict[str, Any], kind: inspect.StructType, where: str) -> dict[str, Any]:
        known = {field.name: field.type for field in kind.fields}
        table: dict[str, Any] = {}
        for key, item in value.items():
            name = plain_key(key)
            name = _PLURALS[name] if _PLURALS.get(name) in known else name
            if name in table:
                raise UserError(t("config.twice", path=path, key=where + name))
            if name in known:
                table[name] = tidy(item, known[name], f"{where}{name}.")
            else:
                nearest = _nearest(where + name, [where + name for name in known] + _dotted_keys(schema))
                warnings.append(t(unknown, path=path, key=where + key, nearest=nearest))
        return table

    def tidy(value: Any, kind: inspect.Type, where: str) -> Any:
        match value, kind:
            case _, inspect.UnionType(types=types):
                return tidy(value, types[0], where)
            case dict(), inspect.StructType():
                return tidy_table(value, kind, where)
            case dict(), inspect.DictType(value_type=inner):
                # Prices are looked up by model; variables and headers keep their case.
                spelled = str if isinstance(inner, inspect.StrType) else str.lower
                return {spelled(key): tidy(item, inner, f"{where}{key}.") for key, item in value.items()}
            case dict(), inspect.VarTupleType(item_type=inspect.StructType()):
                return tidy(_as_list(value), kind, where)
            case str(), inspect.VarTupleType():
                is_list_of_names = where.endswith((".models.", ".tools."))
                items = re.split("[,，、|]", value) if is_list_of_names else [value]
                return tidy(items, kind, where)
            case list(), inspect.VarTupleType(item_type=inner):
                return [tidy(item, inner, where) for item in value]
            case str(), inspect.LiteralType(values=choices):
                word = _SYNONYMS.get(plain_key(value), plain_key(value))
                if word not in choices:
                    allowed = ", ".join(map(str, choices))
                    raise UserError(t("config.bad_choice", path=path, key=where[:-1], value=value, allowed=allowed))
                return word
            case bool(), inspect.LiteralType(values=choices) if ("on" if value else "off") in choices:
                return "on" if value else "off"
            case str(), inspect.BoolType():
                return _SWITCHES.get(plain_key(value), plain_key(value))
            case str(), inspect.IntType() if _GROUPED_NUMBER.fullmatch(value.strip()):
                return re.sub(r"\D", "", value)
            case int() | float(), inspect.StrType() if where.startswith(("mcp.servers.", "provider.")):
                return str(value).lower()
            case str(), _:
                return value.strip()
        return value

    layer: dict[str, Any] = tidy(raw, schema, "")
    try:
        msgspec.convert(layer, shape, strict=False)
    except msgspec.ValidationError as error:
        problem, *key = re.split(
            r" - at `\$\.|`$(?<!field `name`)(?<!field `event`)(?<!field `command`)",
            str(error).replace("[...]", ".<name>"),
        )
        numbered = re.sub(r"\[(\d+)\]", lambda index: f" #{int(index[1]) + 1}", "".join(key))
        raise UserError(t("config.bad_value", path=path, key=numbered, error=problem)) from None
    return layer


def _as_list(table: dict[str, Any]) -> list[Any]:
    """`[provider]` for `[[provider]]`, or `[mcp.servers.NAME]` as other programs write it."""
    if all(isinstance(item, dict) for item in table.values()):
        return [{"name": name, **item} for name, item in table.items()]
    return [table]


def _dotted_keys(kind: inspect.Type, where: str = "") -> list[str]:
    if not isinstance(kind, inspect.StructType):
        return [where[:-1]]
    return [key for field in kind.fields for key in _dotted_keys(field.type, f"{where}{field.name}.")]


def _nearest(key: str, known: list[str]) -> str:
    """The same name in another table is a likelier slip than a similar name in this one."""
    misplaced = [name for name in known if name.split(".")[-1] == key.split(".")[-1]]
    return (misplaced or difflib.get_close_matches(key, known, n=1, cutoff=0))[0]
