"""Reading a recipe or a study from TOML, with messages that name the setting. Nothing here imports torch."""

import hashlib
import json
import tomllib
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from typing import Any, get_args

from pydantic import BaseModel, ConfigDict, ValidationError

from lalia.data.unpacking import one_file
from lalia.errors import LaliaError

MAX_BYTES = 2**20

Changes = Mapping[str, Any] | Sequence[str]
"""Values by their dotted names, or lines such as `training.rate=1e-4`."""


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def read_toml(path: str, changes: Changes = ()) -> dict[str, Any]:
    if len((file := one_file(path)).data) > MAX_BYTES:
        raise LaliaError(f"{path} is not one TOML file of at most {MAX_BYTES >> 20} MB.")
    try:
        values = tomllib.loads(file.text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise LaliaError(f"{path} is not TOML: {error}. Put quotes around text, and write \\ in a path as /.") from None
    for name, value in changes.items() if isinstance(changes, Mapping) else map(_change, changes):
        *tables, last = name.split(".")
        place = values
        for table in tables:
            if not isinstance(place := place.setdefault(table, {}), dict):
                raise LaliaError(f"Cannot set {name}: {table} is a value, not a table.")
        place[last] = value
    return values


def checked[Checked: Section](kind: type[Checked], values: Mapping[str, Any], place: str) -> Checked:
    try:
        return kind.model_validate(values)
    except ValidationError as failure:
        errors = sorted(failure.errors(), key=lambda error: error["type"] != "extra_forbidden")
    error = errors[0]
    names = [part for part in error["loc"] if isinstance(part, str) and not set(part) & set("[(")]
    if error["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        known = _fields(kind, names[:-1])
        close = get_close_matches(names[-1].lower(), known, 1)
        remedy = f"Did you mean {close[0]}?" if close else f"Choose from: {', '.join(known)}."
        raise LaliaError(f"{place}: there is no setting {'.'.join(names)}. {remedy}")
    name = ".".join(part for part in names if part not in ("int", "str", "constrained-int"))
    if error["type"] == "missing":
        raise LaliaError(f"{place}: {name} is missing. Add it.")
    raise LaliaError(f"{place}: {name} is {error['input']!r}. {error['msg'].replace('Input', 'It')}.")


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:12]


def _change(line: str) -> tuple[str, Any]:
    name, found, text = (part.strip() for part in line.partition("="))
    if not found:
        raise LaliaError(f"--set {line} has no value. Write it as training.rate=1e-4.")
    try:
        return name, tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return name, text


def _fields(kind: Any, names: Sequence[str]) -> list[str]:
    """The settings of the table that `names` lead to."""
    for name in names:
        annotation = kind.model_fields[name].annotation
        kind = (get_args(annotation) or [annotation])[0]
    return list(getattr(kind, "model_fields", None) or kind.__dataclass_fields__)
