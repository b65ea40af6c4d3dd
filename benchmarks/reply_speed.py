"""One reply at a time, beside transformers and CTranslate2 on the same weights, and what 8 bits cost in quality.

python benchmarks/reply_speed.py BOT DATA/dailydialog-el/test.el.jsonl.xz

Both sides decode greedily and write as many tokens. Each history is from another dialogue. With --tokens, Lalia is kept
from ending its reply. For a bot that fills in blanks there are two peers: its export, which can use no cache, and its
network with a cache and no blanks, which writes nonsense but does only half of the work.
"""

import argparse
import json
import tempfile
import time
import timeit
from itertools import product
from pathlib import Path

import ctranslate2
import torch
import transformers as hf

import lalia
from lalia import hardware
from lalia.bot.decoding import Decoder
from lalia.bot.generator import Generator
from lalia.bot.settings import Decoding
from lalia.dialogue import exchanges
from lalia.processors import cores

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("bot", type=Path)
parser.add_argument("data")
parser.add_argument("--replies", type=int, default=20)
parser.add_argument("--tokens", type=int, help="make every reply so long")
parser.add_argument("--scored", type=int, default=100, help="dialogues for bits per character")
options = parser.parse_args()
dialogues, generator = lalia.read(options.data), lalia.load(options.bot).generator
histories = [cases[len(cases) // 2].history for own in dialogues if (cases := list(exchanges([own])))]
warm, *histories = histories[: options.replies + 1]
greedy = Decoding(temperature=0, repetition_penalty=1, no_repeat_words=0, max_tokens=options.tokens)
if options.tokens:
    constrained = Decoder._constrained

    def endless(*arguments):
        allowed = constrained(*arguments)
        allowed[generator.model.template.end] = -float("inf")
        return allowed

    Decoder._constrained = endless

generator.generate([warm], greedy)
start = time.perf_counter()
replies = [generator.generate([history], greedy)[0][0].decoded for history in histories]
own = (time.perf_counter() - start) / len(histories)
prompts, lengths = [generator.model.prompt(h) for h in histories], [len(r.ids) + r.ended for r in replies]
print(f"{sum(map(len, prompts)) / len(prompts):.0f} tokens in, {sum(lengths) / len(prompts):.1f} out")
print(f"Lalia ({generator.runtime.name}): {own * 1000:.0f} ms")
if compiled := [*options.bot.glob("runtime/generator-*/weights.bin")]:
    block = torch.ones(2**28)
    bandwidth = block.nbytes / min(timeit.repeat(block.sum, number=1, repeat=5))
    # The prompts are in the cache by now, and without counts nothing is read ahead: each token is one pass.
    plain, start = Generator(generator.runtime), time.perf_counter()
    written = sum(len(own.ids) + own.ended for h in histories for own in [plain.generate([h], greedy)[0][0].decoded])
    a_token = (time.perf_counter() - start) / written
    share = compiled[0].stat().st_size / a_token / bandwidth
    print(f"A pass takes {a_token * 1000:.1f} ms: the weights are read at {share:.0%} of {bandwidth / 1e9:.0f} GB/s")


def peer(name: str, folder: Path, dtype: torch.dtype, attention: str) -> None:
    network = hf.AutoModelForCausalLM.from_pretrained(folder, dtype=dtype, attn_implementation=attention)
    times = []
    for prompt, length in [(prompts[0], 2), *zip(prompts, lengths, strict=True)]:
        ids, start = torch.tensor([prompt]), time.perf_counter()
        with torch.inference_mode():
            network.generate(
                ids, attention_mask=torch.ones_like(ids), do_sample=False, min_new_tokens=length, max_new_tokens=length
            )
        times.append(time.perf_counter() - start)
    seconds = sum(times[1:]) / len(prompts)
    print(f"{name}, {dtype}, {attention}: {seconds * 1000:.0f} ms, {seconds / own:.1f}x", flush=True)


def by_ctranslate2(folder: Path) -> None:
    converted = ctranslate2.converters.TransformersConverter(str(folder)).convert(f"{folder}-int8", quantization="int8")
    settings = json.loads((path := Path(converted, "config.json")).read_bytes())
    # It needs a name for each special token, also those that the tokenizer lacks.
    path.write_text(
        json.dumps(settings | {name: settings[name] or settings["eos_token"] for name in ("bos_token", "unk_token")})
    )
    engine, times = ctranslate2.Generator(converted, intra_threads=cores()), []
    for prompt, length in [(prompts[0], 2), *zip(prompts, lengths, strict=True)]:
        pieces, start = [*map(generator.model.tokenizer.backend.id_to_token, prompt)], time.perf_counter()
        engine.generate_batch([pieces], min_length=length, max_length=length, include_prompt_in_result=False)
        times.append(time.perf_counter() - start)
    seconds = sum(times[1:]) / len(prompts)
    print(f"CTranslate2, int8: {seconds * 1000:.0f} ms, {seconds / own:.1f}x", flush=True)


hf.logging.set_verbosity_error()
hf.logging.disable_progress_bar()
for dtype, attention in product({hardware.compute_dtype(), torch.float32}, ("sdpa", "eager")):
    peer("generate", options.bot / "generator", dtype, attention)
with tempfile.TemporaryDirectory() as scratch:
    exported = lalia.export(options.bot, Path(scratch) / "hf")
    if generator.model.template.blank is not None:
        peer("generate with blanks", exported, hardware.compute_dtype(), "eager")
    elif hf.AutoConfig.from_pretrained(exported).model_type in ("llama", "gpt2", "qwen2"):
        by_ctranslate2(exported)

for runtime in () if options.tokens else ("onnx", "torch"):
    result = lalia.eval(lalia.load(options.bot, runtime=runtime), dialogues[: options.scored], metrics="bits_per_char")
    print(f"Bits per character on {runtime}: {result.metrics['bits_per_char'].value:.4f}")
