"""The disentangled decoder's loss at each of its four stages."""

import random
from collections.abc import Collection, Sequence

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, nll_loss

from lalia.models.padding import padded
from lalia.models.template import Ids, Window
from lalia.networks.disentangled import EXPERTS, Disentangled
from lalia.objectives.next_token import NextToken


class OneExpert(NextToken):
    """The context's expert needs dialogues, and the language model single turns."""

    def __init__(self, name: str) -> None:
        self._name = name

    def loss(self, model: Disentangled, batch: Sequence[Window]) -> Tensor:  # type: ignore[override]
        return nll_loss(model.alone(batch, self._name), _targets(model, batch), reduction="sum")


class Mixture(NextToken):
    """It needs grounded dialogues. The manager is also told to leave `function_words` to the language model."""

    def __init__(self, function_words: Collection[int], batch: int) -> None:
        self._function_words, self._batch = list(function_words), batch

    def loss(self, model: Disentangled, batch: Sequence[Window]) -> Tensor:  # type: ignore[override]
        (chances, choice), true = model.forced(batch), _targets(model, batch)
        loss = nll_loss(chances, true, reduction="sum")
        if not model.training:
            return loss
        model.grounded_steps.add_(len(batch) / self._batch)
        marked = torch.isin(true, true.new_tensor(self._function_words))
        return loss - (choice.log_softmax(-1)[:, EXPERTS.index("language")] * marked).sum()


class BothWays:
    """Each word of a sentence from those before it, and from those after it. It needs plain documents."""

    def length(self, example: Ids) -> int:
        return len(example)

    def batch(self, model: Disentangled, examples: Sequence[Ids], rng: random.Random) -> tuple[Sequence[Ids], int]:
        return examples, 2 * sum(len(ids) - 1 for ids in examples)

    def loss(self, model: Disentangled, batch: Sequence[Ids]) -> Tensor:
        ids, mask = padded(batch, model.device)
        (onward, back), pairs = model.knowledge_encoder(ids, mask), mask[:, 1:]
        logits = model.knowledge_encoder.logits(torch.cat([onward[:, :-1][pairs], back[:, 1:][pairs]]))
        return cross_entropy(logits, torch.cat([ids[:, 1:][pairs], ids[:, :-1][pairs]]), reduction="sum")


def _targets(model: Disentangled, windows: Sequence[Window]) -> Tensor:
    return torch.tensor([token for window in windows for token in window.targets], device=model.device)
