"""Naming a language, detecting it, and checking that a reply is written in it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import langcodes
import regex
from py3langid.langid import MODEL_FILE, LanguageIdentifier

from lalia.errors import LaliaError
from lalia.text.normalise import words
from lalia.text.script import script_of, scripts_of

SAMPLE_TEXTS = 300
# On one short sentence the identifier confuses related languages, so it must be this many times surer of another.
DOUBT = 20.0
RECOGNISED_SHARE = 0.9
MIN_WORDS = 6
_COMMON_SHARE = 0.03
_RELATIVES = [{"id", "ms"}, {"bs", "hr", "sr"}, {"da", "nb", "nn", "no"}, {"xh", "zu"}, {"ar", "ary", "arz"}]
_RELATIVES += [{"zh", "yue", "wuu"}, {"el", "grc"}]
_MIXED_SCRIPTS = {"Hans": ["Han"], "Hant": ["Han"], "Jpan": ["Han", "Hiragana", "Katakana"], "Kore": ["Hangul"]}
_TWO_SCRIPTS = {"sr", "uz", "az", "kk", "ku", "mn", "pa", "sd", "ks"}


@dataclass(frozen=True)
class Language:
    code: str
    scripts: tuple[str, ...]
    identifiable: bool
    """Whether the identifier recognised the training text. If not, only the script of a reply is checked."""

    @classmethod
    def of(cls, texts: Sequence[str], code: str) -> Language:
        """Describe the language as `texts` use it."""
        sample = _sample(texts)
        recognised = sum(_could_be(text, code) for text in sample)
        return cls(code, tuple(scripts_of(texts)), recognised >= RECOGNISED_SHARE * len(sample))

    @property
    def name(self) -> str:
        return language_name(self.code)

    def matches(self, text: str) -> bool:
        """Whether `text` is in this language. Foreign names, numbers and emoji do not count against it."""
        lettered = [word for word in words(text) if script_of(word[0])]
        own = [word for word in lettered if script_of(word[0]) in self.scripts]
        if 2 * len(own) < len(lettered):
            return False
        return not (own and self.identifiable) or _could_be(" ".join(own), self.code)


def language_code(name: str) -> str:
    """The standard tag for what a person typed: `el`, `ELL`, `el_GR` or `Greek`."""
    name = name.strip()
    if langcodes.tag_is_valid(name) and langcodes.get(name).language:
        return langcodes.standardize_tag(name)
    try:
        found = langcodes.find(name)
        if name.casefold() in (found.display_name().casefold(), found.autonym().casefold()):
            return found.to_tag()
    except LookupError:
        pass
    raise LaliaError(
        f"Unknown language {name!r}. Give an ISO 639 code such as el, ko or qu, or leave --lang out to detect it."
    )


def detect(texts: Sequence[str]) -> str:
    return str(_identifier().classify(" ".join(text[:500] for text in _sample(texts)))[0])


def likeliest(text: str, codes: Sequence[str]) -> str:
    """The first of them, unless the identifier prefers another."""
    chances = _chances(text) if len(codes) > 1 else {}
    return max(codes, key=lambda code: chances.get(langcodes.get(code).language or "", 0.0))


def common_languages(texts: Sequence[str]) -> list[str]:
    """Each text's language. One that few of them seem to be in is taken for a slip of the identifier."""
    guesses = [detect([text]) for text in texts]
    counts = Counter(guesses).most_common()
    common = [code for i, (code, count) in enumerate(counts) if not i or count >= max(_COMMON_SHARE * len(texts), 3)]
    return [own if own in common else likeliest(text, common) for text, own in zip(texts, guesses, strict=True)]


def foreign_language(turns: Sequence[str], code: str) -> str | None:
    """The language of a dialogue that is clearly not in `code`: neither as a whole, nor in most of its turns."""
    if _could_be(" ".join(turns), code) or 2 * sum(_could_be(turn, code) for turn in turns) >= len(turns):
        return None
    return detect(turns)


def in_another_language(turns: Sequence[str], code: str) -> bool:
    """As `foreign_language`, but false where the identifier lacks the language or takes it for a close relative."""
    if langcodes.get(code).language not in _identifier().nb_classes or len(words(" ".join(turns))) < MIN_WORDS:
        return False
    other = foreign_language(turns, code)
    return other is not None and not any({other, langcodes.get(code).language} <= group for group in _RELATIVES)


def likelier(text: str, code: str, than: str) -> bool:
    """Whether `text` is clearly in one language and not in the other. False if the identifier lacks either."""
    chances = _chances(text)
    first, second = (chances.get(langcodes.get(own).language or "") for own in (code, than))
    return first is not None and second is not None and first > max(0.9, DOUBT**2 * second)


def in_usual_script(text: str, code: str) -> bool:
    """Whether any letter is of the language's script. Any letter passes for one that has two in common use."""
    return bool(_letters(code).search(text))


@cache
def writes_spaces(code: str) -> bool:
    """Whether the language puts a space between sentences."""
    return langcodes.get(code).maximize().script not in ("Hans", "Hant", "Jpan")


@cache
def language_name(code: str) -> str:
    return langcodes.get(code).display_name()


@cache
def _letters(code: str) -> regex.Pattern[str]:
    language = langcodes.get(code)
    script = language.maximize().script or "Latn"
    scripts = _MIXED_SCRIPTS.get(script, [script])
    if language.language in _TWO_SCRIPTS and not language.script:
        return regex.compile(r"\p{L}")
    return regex.compile("|".join(rf"\p{{Script={name}}}" for name in scripts))


def _could_be(text: str, code: str) -> bool:
    chances = _chances(text)
    return bool(chances.get(langcodes.get(code).language or "", 0.0) * DOUBT >= max(chances.values()))


def _chances(text: str) -> dict[str, float]:
    return dict(_identifier().rank(text[:500]))


def _sample(texts: Sequence[str]) -> Sequence[str]:
    return texts[:: max(len(texts) // SAMPLE_TEXTS, 1)]


@cache
def _identifier() -> LanguageIdentifier:
    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
