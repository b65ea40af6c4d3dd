"""An editable view of a BPE, Unigram or WordPiece tokenizer."""

import json
import re
from collections.abc import Iterable
from typing import Any

from tokenizers import Tokenizer, decoders

SPACE = "▁"
BYTE = re.compile(r"<0x[0-9A-F]{2}>")
# A Unigram score so low that typed text is always spelled with other pieces.
UNREACHABLE = -1e4
SENTINEL = re.compile(r"▁?<extra_id_\d+>")
"""The T5 family learned to fill gaps with these. mT5 has them as ordinary pieces."""
_MARKUP = re.compile(r"<.+>|\[.+\]")


class Pieces:
    """A tokenizer's pieces by name. Each remembers the rows of the base model that it starts from."""

    def __init__(self, spec: dict[str, Any]) -> None:
        self.spec = spec
        model = self.model = spec["model"]
        self.kind: str = model["type"]
        self.prefix: str = model.get("continuing_subword_prefix") or ""
        self.byte_level = '"ByteLevel"' in json.dumps(spec["pre_tokenizer"])
        self.scores: dict[str, float] = dict(model["vocab"]) if self.kind == "Unigram" else {}
        ids = {piece: i for i, (piece, _) in enumerate(model["vocab"])} if self.scores else dict(model["vocab"])
        self.unknown: str | None = model.get("unk_token")
        if model.get("unk_id") is not None:
            self.unknown = model["vocab"][model["unk_id"]][0]
        self.merges: list[tuple[str, ...]] = [
            tuple(merge.split(" ") if isinstance(merge, str) else merge) for merge in model.get("merges", [])
        ]
        self.added: dict[str, dict[str, Any]] = {token["content"]: token for token in spec["added_tokens"]}
        plain = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
        for name in filter(SENTINEL.fullmatch, self.scores):
            self.added.setdefault(name, {"id": ids[name], "content": name, "special": True} | plain)
        ids |= {name: token["id"] for name, token in self.added.items()}
        self.rows: dict[str, tuple[int, ...]] = {piece: (ids[piece],) for piece in sorted(ids, key=ids.__getitem__)}
        for name, token in self.added.items():
            token["special"] = token["special"] or bool(_MARKUP.fullmatch(name))
            if self.scores:
                self.scores[name] = UNREACHABLE if token["special"] else self.scores.get(name, 0.0)

    @classmethod
    def of(cls, tokenizer: Tokenizer) -> Pieces:
        return cls(json.loads(tokenizer.to_str()))

    @property
    def editable(self) -> bool:
        return self.kind in ("BPE", "Unigram", "WordPiece") and not self.model.get("end_of_word_suffix")

    @property
    def spells_bytes(self) -> bool:
        """Whether it can write any character, with or without a piece for it."""
        return self.byte_level or bool(self.model.get("byte_fallback"))

    def text(self, piece: str) -> str:
        """What a piece writes. Part of a character comes out as U+FFFD."""
        if self.byte_level:
            return str(decoders.ByteLevel().decode([piece]))
        return piece.removeprefix(self.prefix).replace(SPACE, " ")

    def joined(self, left: str, right: str) -> str:
        return left + right.removeprefix(self.prefix)

    def add(self, piece: str, parts: Iterable[str], score: float) -> None:
        """Add a piece whose row starts from those of `parts`. Only Unigram has a use for the score."""
        if piece not in self.rows:
            self.rows[piece] = tuple(row for part in parts for row in self.rows[part])
        if self.scores:
            self.scores[piece] = max(score, self.scores.get(piece, score))

    def keep(self, kept: set[str]) -> None:
        self.rows = {piece: rows for piece, rows in self.rows.items() if piece in kept}
        self.merges = [merge for merge in self.merges if kept.issuperset((*merge, self.joined(*merge)))]

    def tokenizer(self) -> Tokenizer:
        """The pieces, numbered in order. It adds no control tokens, and reads typed ones as text."""
        ids = {piece: i for i, piece in enumerate(self.rows)}
        model = self.model | {"vocab": ids}
        if self.kind == "Unigram":
            model |= {"vocab": [(piece, self.scores[piece]) for piece in ids], "unk_id": ids.get(self.unknown or "")}
        elif self.kind == "BPE":
            model |= {"merges": self.merges, "dropout": None}
        added = [token | {"id": ids[name]} for name, token in self.added.items()]
        changes = {"model": model, "added_tokens": added, "post_processor": None, "padding": None, "truncation": None}
        tokenizer = Tokenizer.from_str(json.dumps(self.spec | changes))
        tokenizer.encode_special_tokens = True
        return tokenizer
