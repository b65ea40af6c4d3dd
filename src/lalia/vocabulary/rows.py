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
    assert isinstance(head, nn.Linear)
    old = torch.tensor([row for sources in rows for row in sources])
    starts = torch.tensor([0, *accumulate(map(len, rows))][:-1])
    tables = [
        module
        for name, module in network.named_modules()
        if isinstance(module, nn.Embedding)
        and (module is embedding or ("embed_tokens" in name and module.num_embeddings == embedding.num_embeddings))
    ]
    for parameter in {*head.parameters(), *(table.weight for table in tables)}:
        moved = nn.functional.embedding_bag(old, parameter.data.view(len(parameter), -1), starts, mode="mean")
        parameter.data = moved.view(len(rows), *parameter.shape[1:])
    for table in tables:
        table.num_embeddings, table.padding_idx = len(rows), None
    head.out_features = network.config.get_text_config().vocab_size = len(rows)
