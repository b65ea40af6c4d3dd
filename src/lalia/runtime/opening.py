"""Opening a saved network on the best runtime. One that is already compiled opens without torch."""

import mmap
import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import xxhash

from lalia.console import note
from lalia.errors import require_choice
from lalia.files import cache_folder, flush, read_json, scratch_beside, write_json, writing
from lalia.models.pairs import CrossEncoder, PairScorer
from lalia.models.prompting import Prompter
from lalia.models.sentences import SentenceReader
from lalia.processors import has_gpu, integer_sums_overflow
from lalia.runtime.compiled import CompiledEncoder, CompiledGenerator
from lalia.runtime.interface import Runtime
from lalia.runtime.session import FACTS, Session, Shape

RUNTIMES = ("auto", "onnx", "torch")
FOLDER = "runtime"
_GRAPH_VERSION = 1
"""Raise it with any change to the graph, and every bot is compiled again."""
_SAMPLE_TEXTS = 64


@dataclass(frozen=True)
class Opener:
    bot: Path
    texts: Sequence[str]
    """The bot's own, to compile on."""
    runtime: str | None = None
    building: bool = False
    """Only a build writes into the bot's folder. Any other bot that has to be compiled is, into the cache."""

    def generator(self) -> Runtime:
        saved = self.bot / "generator"
        if kind := _own_kind(saved):
            from lalia import hardware
            from lalia.networks.loading import load_writer
            from lalia.runtime.eager import Eager

            return Eager(load_writer(kind, saved).to(hardware.device()))
        prompter = Prompter.read_from(saved)
        if session := self._session("generator", saved):
            return CompiledGenerator(prompter, session)
        from lalia import hardware
        from lalia.models import base
        from lalia.models.anatomy import FAMILIES
        from lalia.models.causal import CausalModel
        from lalia.runtime.eager import Eager
        from lalia.runtime.static import StaticSession

        model = base.load(saved, hardware.compute_dtype()).to(hardware.device())
        if self._wanted == "auto" and has_gpu():
            if isinstance(model, CausalModel) and model.network.config.model_type in FAMILIES:
                return CompiledGenerator(model, StaticSession(model))
            note(f"The generator runs on PyTorch without CUDA graphs, as it is a {model.network.config.model_type}.")
        return Eager(model)

    def pairs(self, part: str) -> PairScorer:
        if _own_kind(saved := self.bot / part):
            from lalia import hardware
            from lalia.networks.matching import Recurrent

            return Recurrent.load(saved).to(hardware.device())
        return CrossEncoder(self.encoder(part), saved)

    def encoder(self, place: str = "scorer/encoder") -> SentenceReader:
        saved = self.bot / place
        if session := self._session(saved.name, saved):
            return CompiledEncoder(*SentenceReader.read_from(saved), session)
        from lalia import hardware
        from lalia.models.encoder import SentenceEncoder

        encoder = SentenceEncoder.load(saved, hardware.compute_dtype())
        encoder.network.to(hardware.device())
        return encoder

    @property
    def _wanted(self) -> str:
        runtime = (self.runtime or os.environ.get("LALIA_RUNTIME") or "auto").lower()
        require_choice("runtime", runtime, RUNTIMES)
        return runtime

    def _session(self, part: str, saved: Path) -> Session | None:
        (saved / "config.json").stat()  # Or transformers takes the path for a name on the Hub.
        if self._wanted == "torch" or (self._wanted == "auto" and has_gpu()):
            return None
        name = f"{part}-int{8 - integer_sums_overflow()}-{_fingerprint(saved)}"
        folder = self.bot / FOLDER / name
        if not (folder.is_dir() or self.building):
            folder = cache_folder() / FOLDER / name
        if not folder.is_dir():
            self._compile(part, saved, folder)
        facts = read_json(folder / FACTS)
        if "unfit" in facts:
            note(f"The {part} runs on PyTorch, which is slower: {facts['unfit']}.")
            return None
        return Session(folder, Shape(**facts["shape"]))

    def _compile(self, part: str, saved: Path, folder: Path) -> None:
        if not self.building:
            note(f"Compiling the {part} of {self.bot}, once.")
        from lalia.runtime import compiling
        from lalia.runtime.network import Unfit

        work = compiling.compile_generator if part == "generator" else compiling.compile_encoder
        texts = self.texts[:: len(self.texts) // _SAMPLE_TEXTS + 1]
        with writing(folder):
            for stale in folder.parent.glob(f"*{part}-*") if self.building else ():
                shutil.rmtree(stale)
        with scratch_beside(folder) as scratch:
            (unfinished := scratch / folder.name).mkdir()
            try:
                facts: dict[str, Any] = work(saved, texts, unfinished)
            except Unfit as reason:
                facts = {"unfit": str(reason)}
            with writing(folder):
                for path in unfinished.iterdir():
                    path.unlink() if "unfit" in facts else flush(path)
                write_json(unfinished / FACTS, facts)
                if not folder.is_dir():  # Another process may have been faster.
                    unfinished.rename(folder)


def _own_kind(saved: Path) -> str | None:
    """Which of the systems' own networks it is, if it is one."""
    return read_json(saved / "config.json").get("lalia_network")  # type: ignore[no-any-return]


def _fingerprint(saved: Path) -> str:
    digest = xxhash.xxh3_64(seed=_GRAPH_VERSION)
    for path in sorted([*saved.glob("*.safetensors"), saved / "config.json", *saved.glob("template.json")]):
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            digest.update(data)
    return digest.hexdigest()
