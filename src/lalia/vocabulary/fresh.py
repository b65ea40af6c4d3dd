"""A vocabulary for a network that is trained from scratch. Bytes spell what it lacks, so no text is lost."""

import json
from collections.abc import Sequence

from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

from lalia.text.normalise import is_unspaced

MARKS = ("<pad>", "<end>", "<start>", "<part>", "<mask>")
PAD, END, START, PART, MASK = range(len(MARKS))
_BYTES = [f"<0x{byte:02X}>" for byte in range(256)]
_MOST_TEXTS = 200_000


def fresh_tokenizer(texts: Sequence[str], size: int) -> Tokenizer:
    """Byte pairs up to `size` pieces or, for a script without spaces, its characters."""
    sample = list(dict.fromkeys(texts))[:: len(texts) // _MOST_TEXTS + 1]
    unspaced = is_unspaced("".join(sample[:: len(sample) // 200 + 1]))
    tokenizer = Tokenizer(models.BPE(byte_fallback=True))
    spaces = pre_tokenizers.Metaspace(prepend_scheme="never" if unspaced else "always")
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([spaces, pre_tokenizers.Punctuation()])
    trainer = trainers.BpeTrainer(
        vocab_size=0 if unspaced else size, min_frequency=2, special_tokens=[*MARKS, *_BYTES], show_progress=False
    )
    tokenizer.train_from_iterator(sample, trainer)
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    tokenizer.decoder = decoders.Sequence(steps + [decoders.Strip(" ", 1, 0)] * (not unspaced))
    spec = json.loads(tokenizer.to_str())
    spec["added_tokens"] = spec["added_tokens"][: len(MARKS)]
    return Tokenizer.from_str(json.dumps(spec))
