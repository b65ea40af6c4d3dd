"""Making a student for distillation: the same model with fewer layers."""

from typing import Any

import numpy as np
from torch import nn
from transformers import PreTrainedModel

from lalia.errors import LaliaError
from lalia.models.replying import ReplyModel

_COUNTS = ("num_hidden_layers", "num_decoder_layers", "decoder_layers")


def thin(model: ReplyModel, share: float) -> None:
    """Keep this share of each stack of layers, evenly spaced from the first to the last."""
    networks = [module for module in model.modules() if isinstance(module, PreTrainedModel)]
    configs: list[Any] = list({id(network.config): network.config for network in networks}.values())
    counts = [(config, name, getattr(config, name)) for config in configs for name in _COUNTS if hasattr(config, name)]
    depths = {count for _, _, count in counts}
    stacks = [module for module in model.modules() if _is_stack(module) and len(module) in depths]  # type: ignore[arg-type]
    if not stacks:
        raise LaliaError(f"Cannot find the layers of this {model.network.config.model_type} model to leave some out.")

    # A model with recurrent layers does not run without its last, which has attention.
    fewest = max(len(set(getattr(config, "layer_types", None) or [""])) for config in configs)

    def kept(depth: int) -> list[int]:
        return [round(place) for place in np.linspace(0, depth - 1, max(round(share * depth), fewest))]

    for stack in stacks:
        assert isinstance(stack, nn.ModuleList)
        for place in sorted(set(range(len(stack))) - set(kept(len(stack))), reverse=True):
            del stack[place]
        for place, layer in enumerate(stack):
            for part in layer.modules():
                if getattr(part, "layer_idx", None) is not None:
                    part.layer_idx = place  # type: ignore[assignment]
    for config, name, depth in counts:
        setattr(config, name, len(kept(depth)))
        if len(kinds := getattr(config, "layer_types", None) or ()) == depth:
            config.layer_types = [kinds[place] for place in kept(depth)]


def _is_stack(module: nn.Module) -> bool:
    """T5 also keeps the unlike parts of one layer in a list."""
    return isinstance(module, nn.ModuleList) and len({type(layer) for layer in module}) == 1
