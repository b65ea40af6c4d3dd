"""The networks of multi-pass dual learning (Li et al. 2021): a causal checkpoint as both encoder and decoder."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedModel
from transformers.activations import ACT2FN

from lalia.dialogue import Dialogue
from lalia.models.anatomy import Layer, anatomy_of
from lalia.models.loading import fused
from lalia.models.padding import padded
from lalia.models.template import Ids, Template
from lalia.models.tokenizer import TextTokenizer
from lalia.networks.own import OwnWriter, State
from lalia.networks.parts import mean_of

DIALOGUE, TRANSFER = range(2)
PLAIN, STYLED = range(2)
_TAGS = 2


@dataclass(frozen=True)
class Shape:
    config: dict[str, Any]
    """The checkpoint's."""
    style: str
    turns: int = 1


class SharedWriter(OwnWriter):
    """Each block attends to the reply so far and to the encoded source with the same weights, and takes the mean.

    A source opens with two numbers that are no tokens: its task and its style.
    """

    kind, shape_class = "shared", Shape

    def __init__(
        self, tokenizer: TextTokenizer, template: Template, shape: Shape, network: PreTrainedModel | None = None
    ) -> None:
        super().__init__(tokenizer, template, shape)
        self.network = network or AutoModelForCausalLM.from_config(
            AutoConfig.for_model(**shape.config), dtype=torch.float32
        )
        self._parts = parts = anatomy_of(self.network)
        self.activation = fused(ACT2FN[parts.activation])
        self.tasks, self.styles = (nn.Parameter(0.01 * torch.randn(2, parts.tokens.shape[1])) for _ in range(_TAGS))
        self.register_buffer("positions", None if parts.positions is None else parts.positions.clone())
        self.register_buffer("rotary", parts.rotary and torch.stack(parts.rotary))

    def prompt(self, dialogue: Dialogue) -> Ids:
        style = STYLED if dialogue.style == self.shape.style else PLAIN
        return [DIALOGUE, style, *self._history(dialogue, self.shape.turns)]

    def source(self, task: int, style: int, text: Ids) -> Ids:
        return [task, style, *text[-self.template.max_tokens + 1 :], self.template.end]

    def encoded(self, sources: Sequence[Ids]) -> tuple[Tensor, Tensor]:
        """The encoder's states, before any style is added, and their mask."""
        ids, mask = padded([source[_TAGS:] for source in sources], self.device)
        states = self._embedded(ids, 0, self.tasks[[source[0] for source in sources]][:, None])
        for layer in self._parts.layers:
            query, key, value = self._heads(layer, self._before(layer, states), 0)
            states = self._after(layer, states, self._attend(query, key, value, mask[:, None, None]))
        return (states if self._parts.entry_norm else _normed(self._parts.exit_norm, states)), mask

    def encode(self, sources: Sequence[Ids]) -> State:
        states, mask = self.encoded(sources)
        states, state = states + self.styles[[source[1] for source in sources]][:, None], State(mask=mask)
        for i, layer in enumerate(self._parts.layers):
            _, state[f"source key {i}"], state[f"source value {i}"] = self._heads(layer, self._before(layer, states), 0)
        return state

    def decode(self, state: State, ids: Tensor, wanted: Tensor) -> Tensor:
        parts, done = self._parts, state["key 0"].shape[2] if "key 0" in state else 0
        places = torch.arange(done + ids.shape[1], device=ids.device)
        states, sees = self._embedded(ids, done, 0), places <= places[done:, None]
        for i, layer in enumerate(parts.layers):
            query, *new = self._heads(layer, self._before(layer, states), done)
            for name, own in zip((f"key {i}", f"value {i}"), new, strict=True):
                state[name] = torch.cat([state[name], own], 2) if done else own
            written = self._attend(query, state[f"key {i}"], state[f"value {i}"], sees)
            read = self._attend(
                query, state[f"source key {i}"], state[f"source value {i}"], state["mask"][:, None, None]
            )
            states = self._after(layer, states, (written + read) / 2)
        states = states[wanted]
        if parts.exit_dense is not None:
            states = self.activation(parts.exit_dense(states))
        return _normed(parts.output, _normed(parts.exit_norm, states))

    def _embedded(self, ids: Tensor, first: int, extra: Tensor | int) -> Tensor:
        states = self.network.get_input_embeddings()(ids) + extra
        if isinstance(self.positions, Tensor):
            states = states + self.positions[_places(first, ids.shape[1], self.positions)]
        return _normed(self._parts.entry_norm, states)

    def _before(self, layer: Layer, states: Tensor) -> Tensor:
        return states if self._parts.entry_norm else _normed(layer.attention_norm, states)

    def _heads(self, layer: Layer, states: Tensor, first: int) -> list[Tensor]:
        parts = self._parts
        heads = _joined(layer.query_key_value, states).unflatten(-1, (-1, parts.head_size)).transpose(1, 2)
        own = list(heads.split([parts.heads, parts.key_heads, parts.key_heads], 1))
        for i, norm in enumerate(layer.head_norms):
            own[i] = norm(own[i])
        if isinstance(self.rotary, Tensor):
            cosines, sines = self.rotary[:, _places(first, states.shape[1], self.rotary[0])]
            for i in (0, 1):
                left, right = own[i].chunk(2, -1)
                own[i] = torch.cat([left * cosines - right * sines, right * cosines + left * sines], -1)
        return [part.to(own[2].dtype) for part in own]

    def _attend(self, query: Tensor, key: Tensor, value: Tensor, sees: Tensor) -> Tensor:
        grouped = self._parts.heads != self._parts.key_heads
        return scaled_dot_product_attention(query, key, value, sees, enable_gqa=grouped).transpose(1, 2).flatten(2)

    def _after(self, layer: Layer, states: Tensor, mixed: Tensor) -> Tensor:
        late = self._parts.entry_norm is not None
        states = states + layer.out(mixed)
        normed = _normed(layer.attention_norm if late else layer.feed_norm, states)
        wide = self.activation(layer.up[0](normed))
        wide = wide * layer.up[1](normed) if len(layer.up) == 2 else wide
        return _normed(layer.feed_norm, normed + layer.down(wide)) if late else states + layer.down(wide)


class TwoWay(nn.Module):
    """A forward writer, a backward one, and a discriminator on the encoder of each."""

    def __init__(self, writer: SharedWriter) -> None:
        super().__init__()
        self.onward, self.back, width = writer, copy.deepcopy(writer), writer.tasks.shape[1]
        self.discriminators = nn.ModuleList(
            nn.Sequential(
                nn.LayerNorm(width), nn.Linear(width, 256), nn.ReLU(), nn.Linear(256, 64), nn.ReLU(), nn.Linear(64, 1)
            )
            for _ in range(2)
        )

    def judged(self, texts: Sequence[Ids], styled: bool) -> Tensor:
        """The logit of each text's being in the style or, if not `styled`, of its being a context and no reply.

        Every text gets the same tags, so only its words can tell. No gradient reaches the encoder.
        """
        writer = self.back if styled else self.onward
        with torch.no_grad():
            summary = mean_of(*writer.encoded([writer.source(DIALOGUE, PLAIN, text) for text in texts]))
        return self.discriminators[styled](summary)[:, 0].float()  # type: ignore[no-any-return]


def _normed(layer: nn.Module | None, states: Tensor) -> Tensor:
    return states if layer is None else layer(states)


def _joined(layers: Sequence[nn.Module], states: Tensor) -> Tensor:
    return _normed(layers[0], states) if len(layers) == 1 else torch.cat([layer(states) for layer in layers], -1)


def _places(first: int, count: int, table: Tensor) -> Tensor:
    return torch.arange(first, first + count, device=table.device).clamp(max=len(table) - 1)
