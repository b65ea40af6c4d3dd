"""The base models that Lalia knows by a short name."""

from dataclasses import dataclass

SENTENCE_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


@dataclass(frozen=True)
class Preset:
    model: str
    gpu_gigabytes: int = 0
    """What it takes to be chosen automatically: GPU memory, minutes and training replies."""
    minutes: float = 0
    replies: int = 0


PRESETS = {
    "tiny": Preset("FacebookAI/xlm-roberta-base"),
    "small": Preset("Qwen/Qwen3.5-0.8B", gpu_gigabytes=22, minutes=5),
    "medium": Preset("Qwen/Qwen3.5-2B", gpu_gigabytes=70, minutes=20, replies=5_000),
}


def choose(gpu_gigabytes: float, minutes: float, replies: int) -> str:
    """The largest preset that the hardware, the time and the data justify."""
    return [
        name
        for name, preset in PRESETS.items()
        if gpu_gigabytes >= preset.gpu_gigabytes and minutes >= preset.minutes and replies >= preset.replies
    ][-1]
