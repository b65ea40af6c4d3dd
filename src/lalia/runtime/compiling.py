"""From a saved network to a compiled one, which is checked against PyTorch on a sample of the bot's own text."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from lalia.arrays import unit
from lalia.batching import chunks
from lalia.dialogue import Dialogue, Message
from lalia.files import read_json
from lalia.models import base
from lalia.models.anatomy import FAMILIES, anatomy_of
from lalia.models.encoder import SentenceEncoder
from lalia.models.loading import longest_input
from lalia.models.prompting import Prompter
from lalia.models.template import Window
from lalia.runtime.compiled import CompiledEncoder, CompiledGenerator
from lalia.runtime.eager import Eager
from lalia.runtime.graph import Graph
from lalia.runtime.network import Unfit
from lalia.runtime.quantised import Quantised, watching
from lalia.runtime.session import GRAPH, Session, Shape

SAMPLE_TOKENS = 400
MOST_NATS = 0.08
"""How far the loss of a token may move, in the mean of a short dialogue."""
LEAST_COSINE = 0.99
_TURNS = 4


def compile_generator(saved: Path, texts: Sequence[str], out: Path) -> dict[str, Any]:
    _require_family(saved)
    model = base.load(saved)
    windows = _windows(model, texts)
    with watching(model.network) as spreads:
        expected = Eager(model).losses(windows)
    parts = anatomy_of(model.network)
    network = Quantised(Graph(out / GRAPH), parts, spreads, pooled=True)
    logits = network.logits(network.states("tokens", "positions", "wanted")[-1], model.template.sharpness)
    network.save(network.graph("LogSoftmax", logits, axis=-1))
    shape = Shape.of(parts, longest_input(model.network), len(model.network.get_output_embeddings().weight))
    found = CompiledGenerator(model, Session(out, shape)).losses(windows)
    gaps = [abs(own - true) for own, true in zip(found, expected, strict=True)]
    apart = float(sum(gaps) / sum(len(window.targets) for window in windows))
    if not apart <= MOST_NATS:
        raise Unfit(f"in int8 its loss moves by {apart:.2f} nats a token")
    return {"shape": asdict(shape), "nats_apart": apart}


def compile_encoder(saved: Path, texts: Sequence[str], out: Path) -> dict[str, Any]:
    _require_family(saved)
    encoder = SentenceEncoder.load(saved)
    parts = anatomy_of(encoder.network)
    if parts.entry_norm is None or parts.positions is None:
        raise Unfit("it is not a BERT")
    rows = _first(encoder.rows(texts))
    places = parts.positions[: longest_input(encoder.network)]
    segments = encoder.network.get_parameter("embeddings.token_type_embeddings.weight").detach()[:2]
    parts = replace(parts, positions=torch.cat([places, places + segments[-1] - segments[0]]))
    with watching(encoder.network) as spreads:
        expected = np.concatenate([encoder.vectors([row]) for row in rows])
    network = Quantised(Graph(out / GRAPH), parts, spreads, pooled=False)
    states = network.states("tokens", "positions", "wanted")
    middle = len(states) // 2
    early = states[-1] if middle == len(states) - 1 else network.graph("Gather", states[middle], "wanted", axis=1)
    network.save(network.graph("Concat", early, states[-1], axis=-1))
    shape = Shape.of(parts, longest_input(encoder.network), 2 * encoder.width)
    found = CompiledEncoder(encoder.tokenizer, encoder.marks, Session(out, shape)).vectors(rows)
    cosine = float((unit(found) * unit(expected)).sum(-1).mean())
    if not cosine >= LEAST_COSINE:
        raise Unfit(f"in int8 its vectors keep a cosine of only {cosine:.2f}")
    return {"shape": asdict(shape), "cosine": cosine}


def _require_family(saved: Path) -> None:
    if (family := read_json(saved / "config.json").get("model_type")) not in FAMILIES:
        raise Unfit(f"the int8 runtime has no {family} models")


def _windows(model: Prompter, texts: Sequence[str]) -> list[Window]:
    windows = []
    for span in chunks(len(texts), _TURNS):
        messages = [Message(text[:300], "assistant" if i % 2 else "user") for i, text in enumerate(texts[span])]
        windows += model.windows(Dialogue(tuple(messages)), range(len(messages)))
    return _first(windows)


def _first(rows: list[Any]) -> list[Any]:
    return rows[: int(np.searchsorted(np.cumsum([len(row) for row in rows]), SAMPLE_TOKENS)) + 1]
