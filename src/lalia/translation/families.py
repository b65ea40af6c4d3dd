"""How Marian, NLLB, M2M100 and T5 are told which languages to translate, and how they spell text."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import langcodes

from lalia.errors import LaliaError
from lalia.text.language import language_name

END = "</s>"
_MARIAN, _NLLB, _M2M100 = map(re.compile, (r">>(\w+)<<", r"([a-z]{3}_[A-Z][a-z]{3})", r"__([a-z]{2,3})__"))
# Where NLLB has one variety of a language and the standard does not say that it is the usual one.
_VARIETIES = {"qu": "quy", "or": "ory", "ne": "npi", "om": "gaz", "mg": "plt", "no": "nob", "ay": "ayr", "ff": "fuv"}
_PLAIN_MARKS = str.maketrans({"’": "'", "‘": "'", "“": '"', "”": '"', "„": '"', "…": "...", "\u00a0": " "})


@dataclass(frozen=True)
class Frame:
    """What goes around a sentence."""

    instruction: str = ""
    source: list[str] = field(default_factory=list)
    target: list[str] = field(default_factory=list)
    """The tokens that the translation is made to start with."""


def frame(name: str, config: Mapping[str, Any], vocabulary: Sequence[str], source: str, target: str) -> Frame:
    """A language that the model lacks is refused: its token would become the unknown one, without an error."""
    if config["model_type"] == "marian":
        named = _languages(vocabulary, _MARIAN)
        return Frame(source=[_token(name, named, target)] if named else [])
    if config["model_type"] == "m2m_100":
        named = _languages(vocabulary, _NLLB) or _languages(vocabulary, _M2M100)
        return Frame(source=[_token(name, named, source)], target=[_token(name, named, target)])
    tasks = [task.split("_")[1::2] for task in config.get("task_specific_params") or () if task.startswith("translat")]
    # The first T5 learned just the pairs that it lists. Its gated successors copy the list and learned more.
    if tasks and [source, target] not in tasks and "gated" not in config.get("feed_forward_proj", ""):
        pairs = ", ".join(" to ".join(task) for task in tasks)
        raise LaliaError(f"{name} translates only {pairs}. Choose another model for {source} to {target}.")
    return Frame(f"translate {language_name(source)} to {language_name(target)}: ")


class Speller:
    """Text to the pieces that CTranslate2 takes, and back. A control token that someone typed stays text."""

    def __init__(self, folder: Path) -> None:
        self._tokenizer: Any = None
        if (folder / "tokenizer.json").is_file():
            from tokenizers import Tokenizer

            self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
            self._tokenizer.encode_special_tokens = True
            self._controls = {token.content for token in self._tokenizer.get_added_tokens_decoder().values()}
        else:
            from sentencepiece import SentencePieceProcessor

            shared = folder / "sentencepiece.bpe.model"
            models = [shared if shared.is_file() else folder / name for name in ("source.spm", "target.spm")]
            self._source, self._target = (SentencePieceProcessor(model_proto=path.read_bytes()) for path in models)

    def pieces(self, texts: Sequence[str]) -> list[list[str]]:
        """These models learned from text with plain quotation marks."""
        plain = [text.translate(_PLAIN_MARKS) for text in texts]
        if self._tokenizer is None:
            return list(self._source.encode(plain, out_type=str))
        # A Unigram vocabulary lists its control tokens among its pieces, and would match them in the text.
        return [
            [part for token in found.tokens for part in (token if token in self._controls else [token])]
            for found in self._tokenizer.encode_batch(plain, add_special_tokens=False)
        ]

    def text(self, pieces: Sequence[str]) -> str:
        decoder = self._target if self._tokenizer is None else self._tokenizer.decoder
        return str(decoder.decode(list(pieces))).replace("▁", " ").strip() if pieces else ""


def _languages(vocabulary: Iterable[str], pattern: re.Pattern[str]) -> dict[str, str]:
    return {found[1]: token for token in vocabulary if (found := pattern.fullmatch(token))}


def _token(model: str, named: Mapping[str, str], code: str) -> str:
    """`el` is `ell_Grek` to NLLB, `__el__` to M2M100 and `>>ell<<` to Marian."""
    wanted = langcodes.get(code)
    script = wanted.maximize().script
    options = []
    for name, token in named.items():
        language, _, own_script = name.partition("_")
        standard = langcodes.standardize_tag(language, macro=True) if language.isalpha() else language
        fits = wanted.language in (language, standard) or _VARIETIES.get(wanted.language or "") == language
        if fits and (wanted.script in (None, own_script) or not own_script):
            options.append((own_script not in ("", script), len(name), token))
    if not options:
        raise LaliaError(f"{model} does not know {language_name(code)} ({code}). Choose another model.")
    return min(options)[2]
