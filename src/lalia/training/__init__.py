"""The one training loop, which knows nothing of any particular model or loss."""

from lalia.training.loop import train
from lalia.training.stage import History, Stage, Task

__all__ = ["History", "Stage", "Task", "train"]
