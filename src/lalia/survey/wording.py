"""All the text that a rater sees, from one TOML file. What the file leaves out is Lalia's own."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import langcodes

from lalia.errors import LaliaError, require_choice
from lalia.systems.config import Section, checked, read_toml
from lalia.text.language import language_code

FILE = "text.toml"
_RIGHT_TO_LEFT = {"Arab", "Hebr", "Thaa", "Syrc", "Nkoo", "Adlm", "Rohg"}
_GAP = re.compile(r"\{(\w+)\}")


class Criterion(Section):
    name: str
    instructions: str
    low: str = ""
    high: str = ""


class _File(Section):
    lang: str
    text: dict[str, str]
    criteria: dict[str, Criterion]


def built_in(language: str) -> str | None:
    file = files(__package__).joinpath("texts", f"{langcodes.get(language).language}.toml")
    return file.read_text(encoding="utf-8") if file.is_file() else None


@dataclass(frozen=True)
class Wording:
    lang: str
    text: Mapping[str, str]
    criteria: Mapping[str, Criterion]

    @classmethod
    def read(cls, path: str, criteria: Sequence[str]) -> Wording:
        given = read_toml(path)
        language = language_code(str(given.get("lang", "en")))
        usual = tomllib.loads(built_in(language) or built_in("en") or "")
        file = checked(_File, _over(usual, given) | {"lang": language}, path)
        for name, text in file.text.items():
            require_choice(f"text in {path},", name, list(usual["text"]))
            if lost := set(_GAP.findall(usual["text"][name])) - set(_GAP.findall(text)):
                raise LaliaError(f"{path}: text.{name} has lost its {{{lost.pop()}}}. Put that back, untranslated.")
        known = {name.lower(): criterion for name, criterion in file.criteria.items()}
        for name in criteria:
            if name not in known:
                raise LaliaError(f"Unknown criterion {name!r}. Choose from {', '.join(known)}, or add it in --text.")
        return cls(language, file.text, {name: known[name] for name in criteria})

    @property
    def direction(self) -> str:
        return direction(self.lang)

    def __call__(self, name: str, **values: object) -> str:
        return _GAP.sub(lambda gap: str(values.get(gap[1], gap[0])), self.text[name])


def direction(language: str) -> str:
    return "rtl" if langcodes.get(language).maximize().script in _RIGHT_TO_LEFT else "ltr"


def _over(usual: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    tables = [name for name, own in given.items() if isinstance(own, dict) and isinstance(usual.get(name), dict)]
    return usual | given | {name: _over(usual[name], given[name]) for name in tables}
