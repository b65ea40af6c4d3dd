"""From a bot's folder to one of the formats."""

import shutil
from pathlib import Path

from transformers import GenerationConfig

from lalia.bot.manifest import Manifest, damaged
from lalia.bot.settings import Decoding
from lalia.console import note
from lalia.dialogue import Dialogue
from lalia.errors import LaliaError
from lalia.exporting.bert import as_bert
from lalia.exporting.chat_template import chat_tokenizer
from lalia.exporting.gguf_file import write_gguf
from lalia.exporting.portable import write_onnx
from lalia.exporting.xlm import as_xlm
from lalia.files import read_json
from lalia.models import base
from lalia.models.loading import first_position, quiet
from lalia.models.replying import ReplyModel
from lalia.runtime.network import Unfit


def write(bot: Path, manifest: Manifest, out: Path, format: str, precision: str) -> None:
    saved = bot / "generator"
    with damaged(bot):
        model, texts = base.load(saved), read_json(bot / "replies" / "texts.json")
    tokenizer = chat_tokenizer(model, texts)
    # Only the ONNX graph has the bot's sharpness in it.
    sampling = _sampling(model, manifest.decoding, 1.0 if format == "onnx" else model.template.sharpness)
    try:
        if model.template.turnwise:
            raise Unfit("its encoder reads turn by turn, as no other runtime does. Train it with turnwise = false")
        if format == "gguf":
            write_gguf(model, out, bot.resolve().name, str(tokenizer.chat_template), sampling, precision)
        else:
            with quiet():
                if format == "onnx":
                    write_onnx(model, out, model.prompt(Dialogue.of(texts[0])))
                elif model.template.blank is not None:
                    as_xlm(model).save_pretrained(out)
                    sampling.use_cache = False
                    note("It fills in blanks, so give generate one prompt at a time. vLLM needs a --no-blanks build.")
                elif first_position(model.network) and not model.network.config.is_encoder_decoder:
                    as_bert(model.network).save_pretrained(out)
                else:
                    for path in (saved / "config.json", *saved.glob("*.safetensors*")):
                        shutil.copyfile(path, out / path.name)
                sampling.save_pretrained(out)
                tokenizer.save_pretrained(out)
    except Unfit as reason:
        raise LaliaError(f"Cannot export {bot} as {format}: {reason}.") from None
    left = (
        "its examples, " * bool(model.shots)
        + "its counts, " * ("counts" in manifest.parts)
        + "its stored replies and its scorer"
    )
    note(f"This is the generator's network alone, without {left}. lalia serve runs the whole bot.")


def _sampling(model: ReplyModel, decoding: Decoding, sharpness: float) -> GenerationConfig:
    template, config = model.template, model.network.config
    banned = [token for token in model.tokenizer.control_ids if token != template.end]
    banned += range(len(model.tokenizer), len(model.network.get_output_embeddings().weight))
    sampled = {"do_sample": True, "temperature": decoding.temperature / sharpness, "top_p": decoding.top_p, "top_k": 0}
    return GenerationConfig(
        eos_token_id=template.end,
        pad_token_id=template.end,
        decoder_start_token_id=config.decoder_start_token_id if config.is_encoder_decoder else None,
        suppress_tokens=banned,
        min_new_tokens=1,
        max_new_tokens=template.reply_tokens,
        **(sampled if decoding.temperature and decoding.beams == 1 else {"num_beams": decoding.beams}),
    )
