"""English to German with t5-small: Lalia against transformers' batched generate, in time and in chrF.

python benchmarks/translation.py DATA OUT
"""

import argparse
import re
import time
from pathlib import Path

import sacrebleu
import torch
from running import lalia as command
from running import report
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

import lalia
from lalia.text.sentences import sentences
from lalia.translation.local import MODELS

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path)
parser.add_argument("out", type=Path, help="a new folder")
parser.add_argument("--split", default="test", choices=["test", "validation"])
parser.add_argument("--dialogues", type=int, default=300)
parser.add_argument("--beams", type=int, nargs="+", default=[1, 2, 4])
options = parser.parse_args()
options.out.mkdir(parents=True, exist_ok=True)


def aligned():
    """The two corpora are in different orders. A pair shares its turns' number, question marks and numbers."""

    def by_shape(dialogues):
        found = {}
        for dialogue in dialogues:
            shape = tuple((turn.count("?"), *re.findall(r"\d+", turn)) for turn in dialogue.turns)
            found.setdefault(shape, []).append(dialogue)
        return {shape: own[0] for shape, own in found.items() if len(own) == 1 and len(shape) > 3}

    english = by_shape(lalia.read(options.data / f"dailydialog/dialogues_{options.split}.txt.xz"))
    name = "test" if options.split == "test" else "dev"
    german = by_shape(lalia.read(options.data / f"xdailydialog/de_{name}_human.txt.xz"))
    pairs = [(english[shape], german[shape]) for shape in english if shape in german]
    return [
        (a, b)
        for a, b in pairs
        if all(0.6 < (len(y) + 9) / (len(x) + 9) < 1.8 for x, y in zip(a.turns, b.turns, strict=True))
    ]


def peer(model, texts, beams, batch):
    """Given the same help: single sentences, each once, sorted by length, and a limit that follows the length."""
    start = time.monotonic()
    parts = [[sentence.strip() for sentence in sentences(text, "en")] for text in texts]
    distinct = sorted({s for own in parts for s in own}, key=lambda s: len(tokenizer.tokenize(s)))
    german = {}
    for first in range(0, len(distinct), batch):
        own = distinct[first : first + batch]
        inputs = tokenizer([f"translate English to German: {s}" for s in own], padding=True, return_tensors="pt")
        limit = 3 * inputs.input_ids.shape[1] + 10
        ids = model.generate(**inputs, num_beams=beams, max_new_tokens=limit, early_stopping=beams > 1)
        german |= zip(own, tokenizer.batch_decode(ids, skip_special_tokens=True), strict=True)
    return [" ".join(german[s] for s in own) for own in parts], time.monotonic() - start


def chrf(translations, kept):
    own = [(h, r) for h, (d, r) in zip(translations, references, strict=True) if d.id in kept]
    return sacrebleu.corpus_chrf([h for h, _ in own], [[r for _, r in own]]).score


pairs = aligned()[: options.dialogues]
english = [dialogue for dialogue, _ in pairs]
turns = [turn for dialogue in english for turn in dialogue.turns]
references = [(a, turn) for a, b in pairs for turn in b.turns]
print(f"{len(english)} dialogues, {len(turns):,} turns", flush=True)
tokenizer = AutoTokenizer.from_pretrained(MODELS["t5"])
models = {t: AutoModelForSeq2SeqLM.from_pretrained(MODELS["t5"], dtype=t) for t in (torch.float32, torch.bfloat16)}
lalia.data.translate(english[:2], "de", model="t5")
for beams in options.beams:
    trials = {(t, b): peer(models[t], turns[:400], beams, b)[1] for t in models for b in (32, 128)}
    dtype, batch = min(trials, key=trials.get)
    theirs, their_seconds = peer(models[dtype], turns, beams, batch)
    start = time.monotonic()
    result = lalia.data.translate(english, "de", model="t5", beams=beams)
    seconds = time.monotonic() - start
    done = {dialogue.id: dialogue for dialogue in result.dialogues}
    ours = [turn for dialogue in english for turn in done.get(dialogue.id, dialogue).turns]
    print(
        f"{beams} beams: Lalia {seconds:.1f} s, chrF {chrf(ours, done):.2f}; generate ({dtype}, batch {batch}) "
        f"{their_seconds:.1f} s, chrF {chrf(theirs, done):.2f}; {their_seconds / seconds:.1f}x; "
        f"{len(result.rejects)} rejects left out of both scores",
        flush=True,
    )
lalia.data.import_(english, source := options.out / "en.jsonl", overwrite=True)
arguments = ("--to", "de", "--model", "t5", "--out", options.out / "de.jsonl", "--overwrite")
report("the whole command", command("data", "translate", source, *arguments))
