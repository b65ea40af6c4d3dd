"""From a Hugging Face translation model to a CTranslate2 folder in int8. It is done once for each model."""

import shutil
from pathlib import Path
from typing import Any

import torch
from ctranslate2.converters import TransformersConverter
from transformers import AutoTokenizer, PreTrainedTokenizerFast

from lalia.models.hub import Checkpoint
from lalia.models.loading import opening
from lalia.processors import integer_sums_overflow
from lalia.translation.balancing import balance

_SENTENCEPIECE_FILES = ("source.spm", "target.spm", "sentencepiece.bpe.model")


class _Converter(TransformersConverter):  # type: ignore[misc]
    def load_model(self, model_class: Any, path: str, **options: Any) -> Any:
        model = model_class.from_pretrained(path, **options | {"dtype": torch.float32})
        if model.config.model_type == "marian" and model.config.share_encoder_decoder_embeddings:
            # Some OPUS-MT files hold a stale output layer, which transformers loads in place of the embeddings.
            model.lm_head.weight = model.get_input_embeddings().weight
        if model.config.model_type.endswith("t5"):
            balance(model, AutoTokenizer.from_pretrained(path))
        return model

    def load_tokenizer(self, tokenizer_class: Any, path: str, **options: Any) -> Any:
        """M2M100's tokenizer numbers its language tokens, but leaves them out of the vocabulary that it lists."""
        tokenizer = tokenizer_class.from_pretrained(path, **options)
        vocabulary = tokenizer.get_vocab() | getattr(tokenizer, "lang_token_to_id", {})
        tokenizer.get_vocab = lambda: vocabulary
        return tokenizer


def _drop_a_bit(variables: dict[str, Any]) -> None:
    """An x86 CPU without VNNI adds pairs of products in 16 bits, which weights of 8 bits overflow."""
    for name, variable in variables.items():
        if f"{name}_scale" in variables and not isinstance(variable, str):  # A string names weights that are shared.
            weights = variable.numpy()
            weights[:] = (weights / 2).round()
            variables[f"{name}_scale"].numpy()[:] /= 2


def convert(checkpoint: Checkpoint, folder: Path, remedy: str) -> None:
    """The tokenizer is stored in a form that is read without transformers."""
    with opening(checkpoint, remedy):
        spec = _Converter(str(checkpoint.folder))._load()
        spec.validate()
        spec.optimize(quantization="int8")
        if integer_sums_overflow():
            _drop_a_bit(spec.variables())
        folder.mkdir(parents=True, exist_ok=True)
        spec.save(str(folder))
        tokenizer = AutoTokenizer.from_pretrained(checkpoint.folder)
    if isinstance(tokenizer, PreTrainedTokenizerFast):
        tokenizer.backend_tokenizer.no_padding()
        tokenizer.backend_tokenizer.no_truncation()
        tokenizer.backend_tokenizer.save(str(folder / "tokenizer.json"))
    else:
        for name in _SENTENCEPIECE_FILES:
            if (checkpoint.folder / name).is_file():
                shutil.copyfile(checkpoint.folder / name, folder / name)
