"""The settings of the low-resource study, and its approaches by name. Nothing here imports torch."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import Field

from lalia.errors import require_choice
from lalia.models.presets import resolve
from lalia.systems.config import Section

Positive = Annotated[float, Field(gt=0)]
Count = Annotated[int, Field(ge=1)]


class Training(Section):
    """The defaults are the study's, or transformers' where it states none."""

    source: Literal["none", "first", "mixed"] = "none"
    text: bool = False
    prompt: bool = False
    reading: bool = False
    shots: int = Field(0, ge=0, le=32)
    tuning: Literal["full", "lora", "soft-prompt"] = "full"
    student: float | None = Field(None, gt=0, le=1)

    rate: Positive = 7e-5
    epochs: Positive = 5
    batch: Count = 16
    warmup_steps: int = Field(0, ge=0)
    weight_decay: float = Field(0.01, ge=0)
    patience: Count = 2
    validations: Count | None = None
    loss: Literal["all", "replies"] | None = None
    dropout: bool = True
    whiten: bool = False
    blanks: bool = False
    turnwise: bool = False
    vocabulary: Literal["auto", "keep", "trim", "extend"] = "auto"

    source_epochs: Positive | None = None
    source_rate: Positive | None = None
    text_epochs: Positive = 1
    lora_rank: Count = 16
    lora_rate: Positive = 5e-4
    soft_tokens: Count = 16
    soft_rate: Positive = 1e-2
    teacher_weight: float = Field(0.7, ge=0, le=1)

    @property
    def borrows(self) -> bool:
        return self.source != "none" or self.text


ZERO_SHOT = "zero-shot"
_CROSS_LINGUAL = {"source": "first"}
_MULTITASK = {"source": "mixed", "rate": 3e-5}
APPROACHES: dict[str, Mapping[str, Any]] = {
    "native": {},
    ZERO_SHOT: _CROSS_LINGUAL,
    "cross-lingual": _CROSS_LINGUAL,
    "multitask": _MULTITASK,
    "prompted-cross-lingual": _CROSS_LINGUAL | {"prompt": True},
    "prompted-multitask": _MULTITASK | {"prompt": True},
    "lora": _CROSS_LINGUAL | {"tuning": "lora"},
    "soft-prompt": _CROSS_LINGUAL | {"tuning": "soft-prompt"},
    "few-shot": _CROSS_LINGUAL | {"shots": 2},
    "continued-pretraining": {"text": True},
    "distilled": _CROSS_LINGUAL | {"student": 0.5},
}
_BERT2BERT = {"rate": 1e-4, "warmup_steps": 500, "epochs": 10}


def published(base: str, approach: str) -> dict[str, Any]:
    """Where the study's settings for this model and approach differ from the defaults."""
    require_choice("approach", approach, list(APPROACHES))
    return {**APPROACHES[approach], **(_BERT2BERT if resolve(base)[1] else {})}
