"""BERTScore beside the bert-score package, on the same model and texts. Needs the `peers` extra.

python benchmarks/bertscore.py DATA/dailydialog-el/test.el.jsonl.xz

Each turn is scored against the one before it. Both sides are timed once loaded; the package gets its best batch size.
"""

import argparse
import time

import numpy as np
from bert_score import BERTScorer

from lalia import hardware, read
from lalia.dialogue import exchanges
from lalia.evaluation.bertscore import BertScore
from lalia.evaluation.judge import BERTSCORE_MODEL
from lalia.evaluation.observations import Answer

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data")
parser.add_argument("--pairs", type=int, default=400)
options = parser.parse_args()
cases = list(exchanges(read(options.data)))[: options.pairs]
texts, references = [case.history.turns[-1] for case in cases], [case.reply for case in cases]

peer, seconds = BERTScorer(BERTSCORE_MODEL, num_layers=9), {}
peer.score(texts[:8], references[:8])
for batch in (8, 16, 64):
    start = time.monotonic()
    theirs = np.stack(peer.score(texts, references, batch_size=batch), 1)
    seconds[batch] = time.monotonic() - start

own = BertScore(BERTSCORE_MODEL, 9)
answers = [Answer(0, text, (true,), True) for text, true in zip(texts, references, strict=True)]
own.similarities(answers[:8])
start = time.monotonic()
ours = np.array([found.values for found in own.similarities(answers)])
took = time.monotonic() - start
print(f"{len(cases)} pairs: Lalia {took:.2f} s")
for batch, theirs_took in seconds.items():
    print(f"  bert-score, batch {batch}: {theirs_took:.2f} s, {theirs_took / took:.1f}x")
tokens = sum(map(len, peer._tokenizer(sorted({*texts, *references})).input_ids))
weights = sum(own.numel() for own in peer._model.encoder.parameters() if own.ndim == 2)
peak = max(hardware.flops() for _ in range(50))
print(f"  the matrix products alone, at {peak / 1e9:.0f} GFLOP/s: {2 * tokens * weights / peak:.2f} s")
print(f"  most apart: {abs(ours - theirs).max():.5f} in a pair, {abs((ours - theirs).mean(0)).max():.5f} in a mean")
