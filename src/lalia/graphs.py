"""Recording work on a GPU once, to replay it without Python or a launch for each kernel."""

from collections.abc import Callable

import torch
from torch import Tensor

_WARM_RUNS = 2


class Graphs:
    """They share their memory, so a result holds only until the next replay of any of them."""

    def __init__(self, device: torch.device, refused: Callable[[str], None]) -> None:
        self._memory = torch.cuda.graph_pool_handle() if device.type == "cuda" else None
        self._refused = refused

    def captured(self, work: Callable[[], Tensor]) -> Callable[[], Tensor]:
        """`work` is run a few times first. It is given back as it is on a CPU, and once a capture has failed."""
        if self._memory is None:
            return work
        graph, side, usual = torch.cuda.CUDAGraph(), torch.cuda.Stream(), torch.cuda.current_stream()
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
            self._memory = None
            self._refused(str(error).splitlines()[0])
            return work

        def replay() -> Tensor:
            graph.replay()
            return output

        return replay
