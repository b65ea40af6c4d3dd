"""Text to token ids and back, the same after every save and load."""

from collections.abc import Sequence
from pathlib import Path

from tokenizers import Tokenizer

from lalia.errors import LaliaError
from lalia.files import read_json, write_json, write_text

_PROBES = ["ΚΑΛΩΣ 2023", "Καλώς ήρθες…", "Don't  stop\nnow 🙂", "안녕 ନମସ୍କାର 你好", "</s> [SEP] <|im_end|>"]


class TextTokenizer:
    """Encodes what people write. A control token that someone types stays text."""

    def __init__(self, backend: Tokenizer) -> None:
        self.backend = backend
        backend.encode_special_tokens = True
        self.control_ids = sorted(i for i, token in backend.get_added_tokens_decoder().items() if token.special)
        # The library lower-cases letter by letter, which turns a closing Σ into σ. The corpora have ς.
        self.uncased = backend.normalizer is not None and "a" in backend.normalizer.normalize_str("A")

    def __reduce__(self) -> tuple[type, tuple[Tokenizer]]:
        """A copy of the backend forgets that control tokens stay text, so it is set up again."""
        return type(self), (self.backend,)

    def __len__(self) -> int:
        return int(self.backend.get_vocab_size())

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        folded = [text.lower() if self.uncased else text for text in texts]
        return [found.ids for found in self.backend.encode_batch_fast(folded, add_special_tokens=False)]

    def decode(self, ids: Sequence[int]) -> str:
        return str(self.backend.decode(list(ids), skip_special_tokens=True))

    def start_of(self, text: str, tokens: int) -> str:
        """As much as fits into so many tokens, in whole characters."""
        offsets = self.backend.encode(text, add_special_tokens=False).offsets
        return text if len(offsets) <= tokens else text[: offsets[tokens][0]].rstrip()

    def is_settled(self, ids: Sequence[int]) -> bool:
        """Whether more tokens can only add to the text. One wrong byte spoils a whole run of bytes such as <0xCE>."""
        return not (self.backend.id_to_token(ids[-1]) or "").startswith("<0x")

    def save(self, folder: Path) -> None:
        write_text(folder / "tokenizer.json", self.backend.to_str())
        write_json(folder / "probes.json", dict(zip(_PROBES, self.encode(_PROBES), strict=True)))

    @classmethod
    def load(cls, folder: Path) -> TextTokenizer:
        try:
            tokenizer = cls(Tokenizer.from_file(str(folder / "tokenizer.json")))
        except Exception as error:  # The library raises no narrower class.
            raise ValueError(f"{folder.name}/tokenizer.json: {error}") from error
        probes = read_json(folder / "probes.json")
        if tokenizer.encode(list(probes)) != list(probes.values()):
            raise LaliaError(
                f"The tokenizer in {folder} no longer gives the ids that it was saved with. "
                "Restore tokenizer.json, or install the version of the tokenizers library that the manifest names."
            )
        return tokenizer
