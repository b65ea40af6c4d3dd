"""A generator as a GGUF file, for llama.cpp."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import torch
from gguf import MODEL_ARCH, GGMLQuantizationType, GGUFWriter
from torch import Tensor
from transformers import GenerationConfig
from transformers.pytorch_utils import Conv1D

from lalia.exporting.gguf_tokenizer import add_tokenizer
from lalia.models.replying import ReplyModel
from lalia.runtime.network import Unfit

_ARCHITECTURES = {
    "gpt2": MODEL_ARCH.GPT2,
    "llama": MODEL_ARCH.LLAMA,
    "mistral": MODEL_ARCH.LLAMA,
    "qwen2": MODEL_ARCH.QWEN2,
    "qwen3": MODEL_ARCH.QWEN3,
    "qwen3_5_text": MODEL_ARCH.QWEN35,
}
_FILE_TYPES = {"q8_0": gguf.LlamaFileType.MOSTLY_Q8_0, "f16": gguf.LlamaFileType.MOSTLY_F16}
_KEPT_WHOLE = ("position_embd", "ssm_conv1d")


def write_gguf(model: ReplyModel, path: Path, name: str, chat: str, sampling: GenerationConfig, precision: str) -> None:
    network, config = model.network, model.network.config.get_text_config()
    if (architecture := _ARCHITECTURES.get(config.model_type)) is None:
        raise Unfit(
            f"llama.cpp does not chat with {config.model_type} models. Use --format hf or onnx, or build with a "
            "--base of the Llama, Mistral, Qwen or GPT-2 family, such as HuggingFaceTB/SmolLM2-135M-Instruct"
        )
    writer = GGUFWriter(path, gguf.MODEL_ARCH_NAMES[architecture])
    writer.add_name(name)
    writer.add_file_type(_FILE_TYPES.get(precision, gguf.LlamaFileType.ALL_F32))
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_context_length(config.n_positions if architecture == MODEL_ARCH.GPT2 else model.template.max_tokens)
    _add_shape(writer, config, architecture)
    add_tokenizer(writer, model, config.vocab_size)
    writer.add_chat_template(chat)
    writer.add_sampling_temp(sampling.temperature if sampling.do_sample else 0.0)
    writer.add_sampling_top_p(sampling.top_p or 1.0)
    for own, weight in _tensors(network, config, architecture):
        kind = GGMLQuantizationType[precision.upper()]
        if weight.ndim == 1 or any(part in own for part in _KEPT_WHOLE):
            kind = GGMLQuantizationType.F32
        elif weight.shape[-1] % gguf.GGML_QUANT_SIZES[kind][0]:
            kind = GGMLQuantizationType.F16
        writer.add_tensor(own, gguf.quants.quantize(weight.detach().contiguous().numpy(), kind), raw_dtype=kind)
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
    finally:
        writer.close()


def _add_shape(writer: GGUFWriter, config: Any, architecture: MODEL_ARCH) -> None:
    writer.add_block_count(config.num_hidden_layers)
    writer.add_embedding_length(config.hidden_size)
    writer.add_head_count(config.num_attention_heads)
    if architecture == MODEL_ARCH.GPT2:
        writer.add_feed_forward_length(config.n_inner or 4 * config.hidden_size)
        writer.add_layer_norm_eps(config.layer_norm_epsilon)
        return
    size, rope = _head_size(config), config.rope_parameters
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_key_length(size)
    writer.add_value_length(size)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(rope["rope_theta"])
    writer.add_rope_dimension_count(int(size * rope.get("partial_rotary_factor", 1)))
    if rope["rope_type"] != "default" and (rope["rope_type"], architecture) != ("llama3", MODEL_ARCH.LLAMA):
        raise Unfit(f"its positions are scaled by {rope['rope_type']}. Use --format hf")
    if architecture == MODEL_ARCH.QWEN35:
        if config.linear_num_value_heads != config.linear_num_key_heads:
            raise Unfit(
                "of Qwen3.5, Lalia writes only the sizes with as many value heads as key heads. Use --format hf"
            )
        writer.add_rope_dimension_sections([*rope.get("mrope_section", (11, 11, 10)), 0])
        writer.add_full_attention_interval(config.layer_types.index("full_attention") + 1)
        writer.add_ssm_conv_kernel(config.linear_conv_kernel_dim)
        writer.add_ssm_state_size(config.linear_key_head_dim)
        writer.add_ssm_group_count(config.linear_num_key_heads)
        writer.add_ssm_time_step_rank(config.linear_num_value_heads)
        writer.add_ssm_inner_size(config.linear_value_head_dim * config.linear_num_value_heads)


def _tensors(network: Any, config: Any, architecture: MODEL_ARCH) -> Iterator[tuple[str, Tensor]]:
    """An output matrix that is the embeddings is not listed again, which is also how llama.cpp wants it."""
    names = gguf.get_tensor_name_map(architecture, config.num_hidden_layers)
    for name, weight in network.named_parameters():
        if isinstance(network.get_submodule(name.rpartition(".")[0]), Conv1D) and weight.ndim == 2:
            weight = weight.T
        elif architecture == MODEL_ARCH.LLAMA and (".q_proj." in name or ".k_proj." in name):
            # It rotates neighbouring channels, where transformers rotates a head's two halves.
            weight = weight.unflatten(0, (-1, 2, _head_size(config) // 2)).transpose(1, 2).flatten(0, 2)
        elif architecture == MODEL_ARCH.QWEN35:
            name, weight = name.replace(".dt_bias", ".dt_proj.bias"), _recurrent(name, weight)
        if (own := names.get_name(name, try_suffixes=(".weight", ".bias"))) is None:
            raise Unfit(f"llama.cpp has no place for its {name}. Use --format hf")
        yield own, weight
    if architecture == MODEL_ARCH.LLAMA and config.rope_parameters["rope_type"] == "llama3":
        scaled = network.model.rotary_emb.inv_freq
        yield (
            "rope_freqs.weight",
            config.rope_parameters["rope_theta"] ** -(torch.arange(len(scaled)) / len(scaled)) / scaled,
        )


def _recurrent(name: str, weight: Tensor) -> Tensor:
    """Qwen3.5 stores its decay as a logarithm, and most of its norms as their difference from 1."""
    if name.endswith(".A_log"):
        return -weight.exp()
    if name.endswith(".conv1d.weight"):
        return weight[:, 0]
    return weight + 1 if name.endswith("norm.weight") and ".linear_attn." not in name else weight


def _head_size(config: Any) -> int:
    return int(getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads)
