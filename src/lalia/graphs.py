"""Recording work on a GPU once, to replay it without Python or a launch for each kernel."""

from collections.abc import Callable

import torch
from torch import Tensor

from lalia.console import note

_WARM_RUNS = 2


class Graphs:
    """They share their memory, so a result holds only until the next replay of any of them."""

    def __init__(self, device: torch.device, doing: str) -> None:
        self._memory = torch.cuda.graph_pool_handle() if device.type == "cuda" else None
        # One for all the captures, as what one stream has freed is of no use to another.
        self._side = torch.cuda.Stream() if device.type == "cuda" else None
        self._doing = doing

    def captured(self, work: Callable[[], Tensor]) -> Callable[[], Tensor]:
        """`work` is run a few times first. It is given back as it is on a CPU, and once a capture has failed."""
        if (side := self._side) is None:
            return work
        graph, usual = torch.cuda.CUDAGraph(), torch.cuda.current_stream()
        side.wait_stream(usual)
        with torch.cuda.stream(side):
            for _ in range(_WARM_RUNS):
                work()
        usual.wait_stream(side)
        try:
            with torch.cuda.graph(graph, self._memory, side, capture_error_mode="thread_local"):
                output = work()
        except torch.OutOfMemoryError:
            raise
        except RuntimeError as error:
            torch.cuda.set_stream(usual)
            self._side = None
            note(f"{self._doing} without CUDA graphs, which is slower: {str(error).splitlines()[0]}")
            return work

        def replay() -> Tensor:
            graph.replay()
            return output

        return replay


def rounded(count: int, steps: int = 2) -> int:
    """Up to one of so many sizes from each power of two to the next, so that few graphs are needed."""
    step = max((1 << count.bit_length() - 1) // steps, 1)
    return -(-count // step) * step
