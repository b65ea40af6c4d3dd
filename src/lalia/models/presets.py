"""The base models that Lalia knows by a short name."""

import math
from dataclasses import dataclass

SENTENCE_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
READER = "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1"
PAIRED = "bert2bert:"
"""Before an encoder's name, it asks for an encoder-decoder made of two copies."""


@dataclass(frozen=True)
class Preset:
    model: str
    gpu_gigabytes: float = math.inf
    """What it takes to be chosen automatically: GPU memory, minutes and training replies."""
    minutes: float = 0
    replies: int = 0

    @property
    def automatic(self) -> bool:
        return self.gpu_gigabytes < math.inf


PRESETS = {
    "tiny": Preset("FacebookAI/xlm-roberta-base", gpu_gigabytes=0),
    "small": Preset("Qwen/Qwen3.5-0.8B", gpu_gigabytes=22, minutes=5),
    "medium": Preset("Qwen/Qwen3.5-2B", gpu_gigabytes=70, minutes=20, replies=5_000),
    "qwen3": Preset("Qwen/Qwen3-1.7B"),
    "greek-gpt2": Preset("lighteternal/gpt2-finetuned-greek"),
    "greek-bert2bert": Preset(PAIRED + "nlpaueb/bert-base-greek-uncased-v1"),
    "mt5": Preset("google/mt5-small"),
    "xglm": Preset("facebook/xglm-564M"),
}


def choose(gpu_gigabytes: float, minutes: float, replies: int) -> str:
    """The largest preset that the hardware, the time and the data justify."""
    return [
        name
        for name, preset in PRESETS.items()
        if gpu_gigabytes >= preset.gpu_gigabytes and minutes >= preset.minutes and replies >= preset.replies
    ][-1]


def resolve(name: str) -> tuple[str, bool]:
    """The Hugging Face name or folder that `name` stands for, and whether it is to be paired with itself."""
    if name.lower().startswith(PAIRED):
        return resolve(name[len(PAIRED) :])[0], True
    return resolve(PRESETS[name.lower()].model) if name.lower() in PRESETS else (name, False)
