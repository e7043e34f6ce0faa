"""One config file, checked against the settings' types and brought to their spelling."""

import difflib
import re
from pathlib import Path
from typing import Any

import msgspec
from msgspec import inspect

from nexforge.config.settings import Settings
from nexforge.config.toml_files import plain_key, read_toml
from nexforge.errors import UserError
from nexforge.wording import t

_SYNONYMS = {"supervised": "review"}
_SWITCHES = {"yes": True, "on": True, "no": False, "off": False}


def read_layer(path: Path, warnings: list[str]) -> dict[str, Any]:
    raw = read_toml(path)
    if not raw:
        return {}
    schema = inspect.type_info(Settings)

    def tidy(value: Any, kind: inspect.Type, where: str) -> Any:
        match value, kind:
            case dict(), inspect.StructType(fields=fields):
                known = {field.name: field.type for field in fields}
                table: dict[str, Any] = {}
                for key, item in value.items():
                    name = plain_key(key)
                    if name in table:
                        raise UserError(t("config.twice", path=path, key=where + name))
                    if name in known:
                        table[name] = tidy(item, known[name], f"{where}{name}.")
                    else:
                        nearest = _nearest(where + name, [where + name for name in known] + _dotted_keys(schema))
                        warnings.append(t("config.unknown_key", path=path, key=where + key, nearest=nearest))
                return table
            case dict(), inspect.DictType(value_type=inner):
                return {key.lower(): tidy(item, inner, f"{where}{key}.") for key, item in value.items()}
            case str(), inspect.LiteralType(values=choices):
                word = _SYNONYMS.get(plain_key(value), plain_key(value))
                if word not in choices:
                    allowed = ", ".join(map(str, choices))
                    raise UserError(t("config.bad_choice", path=path, key=where[:-1], value=value, allowed=allowed))
                return word
            case bool(), inspect.LiteralType(values=choices) if "on" in choices:
                return "on" if value else "off"
            case str(), inspect.VarTupleType():
                return [value.strip()]
            case str(), inspect.BoolType():
                return _SWITCHES.get(plain_key(value), plain_key(value))
            case str(), _:
                return value.strip()
        return value

    layer: dict[str, Any] = tidy(raw, schema, "")
    try:
        msgspec.convert(layer, Settings, strict=False)
    except msgspec.ValidationError as error:
        problem, *key = re.split(r" - at `\$\.|`$", str(error).replace("[...]", ".<name>"))
        raise UserError(t("config.bad_value", path=path, key="".join(key), error=problem)) from None
    return layer


def _dotted_keys(kind: inspect.Type, where: str = "") -> list[str]:
    if not isinstance(kind, inspect.StructType):
        return [where[:-1]]
    return [key for field in kind.fields for key in _dotted_keys(field.type, f"{where}{field.name}.")]


def _nearest(key: str, known: list[str]) -> str:
    """The same name in another table is a likelier slip than a similar name in this one."""
    misplaced = [name for name in known if name.split(".")[-1] == key.split(".")[-1]]
    return (misplaced or difflib.get_close_matches(key, known, n=1, cutoff=0))[0]
