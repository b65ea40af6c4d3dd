"""Moving a model's embedding and output rows to a fitted vocabulary."""

from collections.abc import Sequence
from itertools import accumulate

import torch
from torch import nn
from transformers import PreTrainedModel


def move_rows(network: PreTrainedModel, rows: Sequence[Sequence[int]]) -> None:
    """Make row i the mean of the old rows `rows[i]`.

    The tensors are changed in place, so matrices that were tied stay tied and separate ones stay separate,
    whatever the configuration claims.
    """
    embedding, head = network.get_input_embeddings(), network.get_output_embeddings()
    assert isinstance(embedding, nn.Embedding)
    assert head is None or isinstance(head, nn.Linear)
    old = torch.tensor([row for sources in rows for row in sources])
    starts = torch.tensor([0, *accumulate(map(len, rows))][:-1])

    def moved(values: torch.Tensor) -> torch.Tensor:
        bags = nn.functional.embedding_bag(old, values.cpu().view(len(values), -1), starts, mode="mean")
        return bags.view(len(rows), *values.shape[1:]).to(values.device)

    parts = [part for part in network.modules() if isinstance(part, PreTrainedModel)]
    inputs = {part.get_input_embeddings() for part in parts}
    tables = [
        module
        for name, module in network.named_modules()
        if isinstance(module, nn.Embedding)
        and (module in inputs or "embed_tokens" in name)
        and module.num_embeddings == embedding.num_embeddings
    ]
    for parameter in {*(head.parameters() if head else ()), *(table.weight for table in tables)}:
        parameter.data = moved(parameter.data)
    if hasattr(network, "final_logits_bias"):
        network.final_logits_bias = moved(network.get_buffer("final_logits_bias")[0])[None]
    for table in tables:
        table.num_embeddings, table.padding_idx = len(rows), None
    if head:
        head.out_features = len(rows)
    for config in (part.config for part in parts):
        (config if hasattr(config, "vocab_size") else config.get_text_config()).vocab_size = len(rows)
