"""The kinds of number in a network's settings, and how a network is kept in a folder."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, TypeAdapter
from safetensors.torch import load_model, save_model
from torch import nn

from lalia.files import read_json, write_json

Size = Annotated[int, Field(ge=1, le=100_000)]
Share = Annotated[float, Field(ge=0, lt=1)]

_WEIGHTS, _CONFIG = "model.safetensors", "config.json"


def save_network(network: nn.Module, kind: str, shape: Any, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    # cuDNN keeps a recurrent layer's weights in one block, which safetensors refuses.
    save_model(network.cpu(), str(folder / _WEIGHTS))
    write_json(folder / _CONFIG, {"lalia_network": kind, "shape": asdict(shape)})


def read_shape(kind: Any, folder: Path) -> Any:
    return TypeAdapter(kind).validate_python(read_json(folder / _CONFIG)["shape"])


def with_weights[Network: nn.Module](network: Network, folder: Path) -> Network:
    try:
        load_model(network, folder / _WEIGHTS)
    except RuntimeError as error:
        raise ValueError(f"{folder.name}/{_WEIGHTS} does not fit its {_CONFIG}") from error
    return network.eval()
