"""A tokenizer in GGUF's terms.

llama.cpp's own converter knows a tokenizer by a checksum of some ids, which fitting the vocabulary changes. Here it is
known by how it splits text into words, which fitting leaves alone.
"""

from typing import Any

from gguf import GGUFWriter, TokenType
from tokenizers import Tokenizer

from lalia.models.prompting import Prompter
from lalia.runtime.network import Unfit
from lalia.vocabulary.pieces import BYTE, SPACE, UNREACHABLE, Pieces

_SPLIT = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?WORD+|DIGITS| ?[^\sLETTER\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)


def _split(word: str, digits: str) -> tuple[str]:
    return (_SPLIT.replace("WORD", word).replace("LETTER", word.strip("[]")).replace("DIGITS", digits),)


_SPLITTERS: dict[tuple[str, ...], str] = {
    ("ByteLevel",): "gpt-2",
    ("Digits", "ByteLevel"): "smollm",
    _split(r"\p{L}", r"\p{N}"): "qwen2",
    _split(r"[\p{L}\p{M}]", r"\p{N}"): "qwen35",
    _split(r"\p{L}", r"\p{N}{1,3}"): "llama-bpe",
}


def add_tokenizer(writer: GGUFWriter, model: Prompter, rows: int) -> None:
    pieces = Pieces.of(model.tokenizer.backend)
    names, spare = list(pieces.rows), range(len(pieces.rows), rows)
    if pieces.kind != "BPE" or not pieces.spells_bytes:
        raise Unfit("llama.cpp would split its text into other tokens. Use --format hf")
    if pieces.byte_level:
        if (splitter := _SPLITTERS.get(_steps(pieces.spec["pre_tokenizer"]))) is None:
            raise Unfit("its way to split text into words is none that Lalia knows in llama.cpp. Use --format hf")
        writer.add_tokenizer_model("gpt2")
        writer.add_tokenizer_pre(splitter)
        writer.add_token_merges([" ".join(merge) for merge in pieces.merges])
    else:
        # SentencePiece merges first the pair whose piece has the highest score.
        scores = {pieces.joined(*merge): -float(rank) for rank, merge in reversed(list(enumerate(pieces.merges)))}
        after_control = Tokenizer.from_str(model.tokenizer.backend.to_str()).encode(names[model.template.end] + "a")
        writer.add_tokenizer_model("llama")
        writer.add_token_scores([scores.get(name, UNREACHABLE * 1e3) for name in names] + [0.0] * len(spare))
        writer.add_add_space_prefix(after_control.tokens[1].startswith(SPACE))
    writer.add_token_list(names + [f"[UNUSED{row}]" for row in spare])
    writer.add_token_types([_kind(pieces, name) for name in names] + [TokenType.UNUSED] * len(spare))
    writer.add_bos_token_id((model.template.start or [model.template.end])[0])
    writer.add_eos_token_id(model.template.end)
    writer.add_add_bos_token(False)


def _steps(spec: dict[str, Any]) -> tuple[str, ...]:
    if spec["type"] == "Sequence":
        return tuple(step for own in spec["pretokenizers"] for step in _steps(own))
    if spec["type"] == "Split":
        return tuple(spec["pattern"].values())
    if spec.get("add_prefix_space") or spec.get("individual_digits") is False:
        return ("unknown",)
    return (spec["type"],) if spec.get("use_regex", True) else ()


def _kind(pieces: Pieces, name: str) -> TokenType:
    if name in pieces.added:
        return TokenType.CONTROL if pieces.added[name]["special"] else TokenType.USER_DEFINED
    return TokenType.BYTE if not pieces.byte_level and BYTE.fullmatch(name) else TokenType.NORMAL
