"""Pairs a second in encoder-decoder training, beside Seq2SeqTrainer on the same checkpoint. Needs the `peers` extra.

python benchmarks/seq2seq_speed.py DATA/dailydialog-el/train.el.jsonl.xz

Both sides take 16 pairs a step, grouped by length, in bf16, with a fused optimiser, no dropout and the faster
attention. "mt5-shape" is mT5-small with random weights and XLM-R's tokenizer, which has as many pieces.
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import torch
import transformers as hf
from training_speed import Stopwatch, apart

from lalia import Dialogue, hardware, read
from lalia.dialogue import exchanges
from lalia.models.base import prepare
from lalia.models.hub import fetch
from lalia.models.loading import load_config
from lalia.models.pairing import paired
from lalia.objectives.next_token import NextToken
from lalia.training import Stage, Task, train

XLM_R = "FacebookAI/xlm-roberta-base"
MODELS = [f"bert2bert:{XLM_R}", "bert2bert:google-bert/bert-base-multilingual-cased", "mt5-shape"]
BATCH, WARM_STEPS, STEPS = 16, 1, 6


def batches(dialogues: list[Dialogue]) -> list[list[Dialogue]]:
    """The batches that grouping all the pairs by length would make, from short to long in equal steps."""
    ordered = sorted(exchanges(dialogues), key=lambda case: len("".join(case.history.turns)))
    starts = [int((i + 0.5) / STEPS * len(ordered)) for i in range(STEPS)]
    return [[case.dialogue.before(case.index + 1) for case in ordered[i : i + BATCH]] for i in starts]


def own_speed(name: str, dialogues: list[Dialogue]) -> float:
    model, _ = prepare(fetch(name), dialogues)
    pairs = [model.windows(d, [len(d.messages) - 1])[0] for batch in batches(dialogues) for d in batch]
    stage = Stage("Timing", [Task(NextToken(), pairs, batch_size=4_096, batch_examples=BATCH)], steps=2 * STEPS)
    _, history = train(model, [replace(stage, steps=WARM_STEPS), stage])
    return history.examples / history.seconds


def turnwise_speed(name: str, dialogues: list[Dialogue]) -> float:
    """Whole dialogues, as many a step as make about 16 pairs."""
    model, _ = prepare(fetch(name), dialogues, turnwise=True)
    bundles = NextToken.examples(model, dialogues)
    pairs_each = sum(len(dialogue.replies) for dialogue in dialogues) / len(bundles)
    task = Task(NextToken(), bundles, batch_size=4_096, batch_examples=round(BATCH / pairs_each))
    stage = Stage("Timing", [task], steps=4 * STEPS)
    _, history = train(model, [replace(stage, steps=WARM_STEPS), stage])
    return pairs_each * history.examples / history.seconds


def peer_speed(name: str, dialogues: list[Dialogue]) -> float:
    base = fetch(name)
    tokenizer = hf.AutoTokenizer.from_pretrained(base.folder)
    if base.paired:
        model = paired(base.folder, dropout=False)
        model.config.decoder_start_token_id, model.config.pad_token_id = tokenizer.cls_token_id, tokenizer.pad_token_id
    else:
        config = load_config(base.folder)
        model = hf.AutoModelForSeq2SeqLM.from_pretrained(base.folder, config=config, attn_implementation="eager")
    timed = batches(dialogues)
    data = [
        tokenizer(tokenizer.sep_token.join(d.turns[:-1])) | {"labels": tokenizer(d.turns[-1]).input_ids[1:]}
        for batch in timed[-WARM_STEPS:] + timed
        for d in batch
    ]
    watch = Stopwatch()
    with tempfile.TemporaryDirectory() as scratch:
        settings = hf.Seq2SeqTrainingArguments(
            scratch,
            per_device_train_batch_size=BATCH,
            num_train_epochs=1,
            train_sampling_strategy="sequential",
            bf16=hardware.compute_dtype() == torch.bfloat16,
            use_cpu=hardware.device().type == "cpu",
            optim="adamw_torch_fused",
            save_strategy="no",
            report_to=[],
            disable_tqdm=True,
        )
        hf.Seq2SeqTrainer(model, settings, hf.DataCollatorForSeq2Seq(tokenizer, model), data, callbacks=[watch]).train()
    return STEPS * BATCH / (watch.times[-1] - watch.times[WARM_STEPS - 1])


def save_mt5_shape(folder: Path) -> None:
    network = hf.MT5ForConditionalGeneration(hf.MT5Config(pad_token_id=1, eos_token_id=2))
    network.lm_head.weight = torch.nn.Parameter(0.05 * torch.randn_like(network.lm_head.weight))
    network.save_pretrained(folder)
    hf.AutoTokenizer.from_pretrained(fetch(XLM_R).folder).save_pretrained(folder)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--models", nargs="+", default=MODELS)
    options = parser.parse_args()
    dialogues = read(options.data)
    for name in options.models:
        with tempfile.TemporaryDirectory() as folder:
            if name == "mt5-shape":
                save_mt5_shape(Path(folder))
            own, peer = (apart(f, folder if name == "mt5-shape" else name, dialogues) for f in (own_speed, peer_speed))
        print(f"{name}: Lalia {own:.2f} pairs/s, Seq2SeqTrainer {peer:.2f}, {own / peer:.1f}x", flush=True)
        if name.startswith("bert2bert:"):
            own = apart(turnwise_speed, name, dialogues)
            print(f"  turnwise: {own:.2f}, {own / peer:.1f}x", flush=True)
