"""The towers' weights as a PyTorch module."""

import torch
from torch import Tensor, nn

from lalia.arrays import Floats
from lalia.models.towers import Towers, Wiring

_HIDDEN, _OUTPUT, _DROPOUT = 512, 128, 0.4


def _layers(width: int) -> nn.Module:
    return nn.Sequential(nn.Linear(width, _HIDDEN), nn.GELU(), nn.Dropout(_DROPOUT), nn.Linear(_HIDDEN, _OUTPUT))


class TrainableTowers(Wiring, nn.Module):
    def __init__(self, towers: Towers) -> None:
        super().__init__()
        self.width = towers.width
        self.recency = nn.Parameter(torch.tensor([[1, 0.8, 0.6, 0.6, 0.5, 0.5], [0, 0.5, 0.3, 0.3, 0.2, 0.2]]))
        self.log_scales = nn.Parameter(torch.tensor([2.3, 2.0]))
        features = 2 * self.width + len(towers.weights["ending_shares"])
        self.history_network, self.reply_network = _layers(2 * features), _layers(features)

    def arrays(self) -> dict[str, Floats]:
        return {name: weight.cpu().numpy() for name, weight in self.state_dict().items()}

    def _network(self, name: str, rows: Tensor) -> Tensor:
        return self.get_submodule(name)(rows)  # type: ignore[no-any-return]

    def _scales(self) -> Tensor:
        return self.log_scales.exp()

    def _unit(self, rows: Tensor) -> Tensor:
        return nn.functional.normalize(rows)

    def _joined(self, parts: list[Tensor]) -> Tensor:
        return torch.cat(parts, 1)
