"""A user's text as SQL, in which it can only be one value or one name."""

import re
from collections.abc import Mapping

Value = str | int | float | bool

PART = r"`(?:[^`]|``)+`|[^.`]+"


def literal(value: Value) -> str:
    text = str(value).lower() if isinstance(value, bool) else str(value)
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


def identifier(text: str) -> str:
    return "`" + text.replace("`", "``") + "`"


def dotted(name: str) -> str:
    """As in Spark, dots part a name, except between backticks."""
    if not re.fullmatch(rf"(?:{PART})(?:\.(?:{PART}))*", name):
        raise ValueError(f"{name!r} is not a name: put a part that has a dot in backticks")
    parts: list[str] = re.findall(PART, name)
    return ".".join(part if part.startswith("`") else identifier(part) for part in parts)


def properties(values: Mapping[str, Value]) -> str:
    return ", ".join(f"{literal(key)} = {literal(value)}" for key, value in values.items())
