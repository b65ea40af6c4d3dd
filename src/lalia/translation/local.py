"""Finding a translation model, and running it on CTranslate2."""

import hashlib
import json
import shutil
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path
from typing import Any

import ctranslate2
import langcodes
from filelock import FileLock

from lalia.batching import by_length
from lalia.console import note
from lalia.endpoint import Output
from lalia.errors import LaliaError
from lalia.files import cache_folder, read_json, writing
from lalia.models.hub import Checkpoint, fetch
from lalia.processors import cores
from lalia.text.language import language_name
from lalia.translation.families import END, Speller, frame
from lalia.translation.translator import Credit

MODELS = {"nllb": "facebook/nllb-200-distilled-600M", "m2m100": "facebook/m2m100_418M", "t5": "google-t5/t5-small"}
REMEDY = (
    "Name a translation model: nllb (200 languages, not for commercial use), m2m100 (100 languages), "
    "a Hugging Face name or a folder. Or give an --endpoint."
)
_FAMILIES = ("marian", "m2m_100", "t5", "mt5", "umt5")
_NLLB_LICENCE = "CC-BY-NC-4.0"
_CPU_TOKENS, _GPU_TOKENS = 2_048, 8_192
"""In a batch, for all beams together."""
_LONGEST_INPUT = 512


class LocalTranslator:
    by_sentence = True

    def __init__(self, model: str | None, source: str, target: str, beams: int) -> None:
        checkpoint = _find(model, source, target)
        config = read_json(checkpoint.folder / "config.json")
        if config.get("model_type") not in _FAMILIES:
            raise LaliaError(f"{checkpoint.name} is not a Marian, NLLB, M2M100 or T5 model. {REMEDY}")
        folder = _converted(checkpoint)
        vocabulary = read_json(next(folder.glob("s*_vocabulary.json")))
        self._frame = frame(checkpoint.name, config, vocabulary, source, target)
        self._speller, self._beams = Speller(folder), beams
        self._positions = min(config.get("max_position_embeddings") or _LONGEST_INPUT, _LONGEST_INPUT)
        licence = _NLLB_LICENCE if "eng_Latn" in vocabulary else None
        if licence:
            note(f"NLLB's licence is {licence}: what it translates is not for commercial use.")
        self.credit = Credit(checkpoint.name, source, target, checkpoint.revision, licence)
        self.identity: object = [folder.name, source, target, beams]
        gpu = ctranslate2.get_cuda_device_count() > 0
        # A batch on each core is faster than all cores on one batch.
        self._workers, self._tokens = (1, _GPU_TOKENS) if gpu else (cores(), _CPU_TOKENS)
        options = {"compute_type": "int8", "inter_threads": self._workers, "intra_threads": 1}
        # Loading sets OpenMP's thread count for the thread that does it, which would leave PyTorch one core.
        with ThreadPoolExecutor(1) as loader:
            self._model = loader.submit(
                ctranslate2.Translator, str(folder), "cuda" if gpu else "cpu", **options
            ).result()

    def translate(self, texts: Sequence[str]) -> Iterator[tuple[int, Output]]:
        spelled = self._speller.pieces([self._frame.instruction + text for text in texts])
        rows = [[*self._frame.source, *pieces, END] for pieces in spelled]
        fitting = [i for i, row in enumerate(rows) if len(row) <= self._positions]
        yield from (
            (i, Output("", "too long for the model")) for i, row in enumerate(rows) if len(row) > self._positions
        )
        running: deque[list[tuple[int, Any]]] = deque()
        # The longest go first, so that the cores finish together.
        for batch in reversed(by_length([self._beams * len(rows[i]) for i in fitting], self._tokens)):
            numbers = [fitting[i] for i in batch]
            running.append(list(zip(numbers, self._started([rows[i] for i in numbers]), strict=True)))
            if len(running) > 2 * self._workers:
                yield from ((i, self._output(result)) for i, result in running.popleft())
        yield from ((i, self._output(result)) for batch_ in running for i, result in batch_)

    def _started(self, rows: list[list[str]]) -> Any:
        return self._model.translate_batch(
            rows,
            [self._frame.target] * len(rows) if self._frame.target else None,
            asynchronous=True,
            beam_size=self._beams,
            max_input_length=0,
            max_decoding_length=min(3 * max(map(len, rows)) + 10, self._positions - 1),
            disable_unk=True,
            return_end_token=True,
        )

    def _output(self, started: Any) -> Output:
        pieces = started.result().hypotheses[0][len(self._frame.target) :]
        text = self._speller.text([piece for piece in pieces if piece != END])
        return Output(text, None if END in pieces else "cut off")


def _find(model: str | None, source: str, target: str) -> Checkpoint:
    """Without a name, OPUS-MT's model for the pair: the large one if there is one."""
    if model is not None:
        return fetch(MODELS.get(model.lower(), model), REMEDY)
    pair = "-".join(str(langcodes.get(code).language) for code in (source, target))
    for name in (f"Helsinki-NLP/opus-mt-tc-big-{pair}", f"Helsinki-NLP/opus-mt-{pair}"):
        try:
            return fetch(name)
        except LaliaError:
            continue
    raise LaliaError(
        f"Cannot get an OPUS-MT model from {language_name(source)} to {language_name(target)} ({name}): "
        f"there is none, or no network. {REMEDY}"
    )


def _converted(checkpoint: Checkpoint) -> Path:
    files = sorted((f.name, f.stat().st_size, f.stat().st_mtime_ns) for f in checkpoint.folder.iterdir() if f.is_file())
    identity = json.dumps([str(checkpoint.folder.resolve()), files, version("ctranslate2"), version("lalia")])
    folder = cache_folder() / "translators" / hashlib.sha256(identity.encode()).hexdigest()[:24]
    if not folder.is_dir():
        from lalia.translation.converting import convert

        unfinished = folder.with_suffix(".partial")
        with writing(folder):
            folder.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(folder.with_suffix(".lock")):
                if not folder.is_dir():
                    note(f"Converting {checkpoint.name} to int8, once.")
                    try:
                        convert(checkpoint, unfinished, REMEDY)
                        unfinished.rename(folder)
                    finally:
                        shutil.rmtree(unfinished, ignore_errors=True)
    return folder
