"""What a bot's counts do to its bits per character and to the replies that it generates, and what reading ahead saves.

python benchmarks/counts.py BOT DATA/dailydialog-el

Test dialogues that copy training dialogues are left out. Nearness is the sentence encoder's cosine to the true reply.
"""

import argparse
import random
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np

import lalia
from lalia.bot.counts import Counts
from lalia.bot.settings import Decoding
from lalia.data.cases import cases
from lalia.data.splitting import without_leaks
from lalia.runtime.tasks import finish
from lalia.text.normalise import words

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("bot", type=Path)
parser.add_argument("data", type=Path)
parser.add_argument("--replies", type=int, default=100)
options = parser.parse_args()
bot, train = lalia.load(options.bot), lalia.read(options.data / "train.el.jsonl.xz")
tests = without_leaks(lalia.read(options.data / "test.el.jsonl.xz"), train)
asked = random.Random(0).sample(cases(tests), options.replies)
histories, true = [case.history for case in asked], [case.reply for case in asked]
known, matcher = {word for own in train for turn in own.turns for word in words(turn)}, bot.chatter.matcher

for name, counts in (("Without counts", None), ("With counts", bot.generator.counts)):
    bot.generator.counts = counts
    bits = lalia.eval(bot, tests[:20], metrics="bits_per_char").metrics["bits_per_char"].value
    replies = bot.reply(histories, "generate")
    table = finish(matcher.table(replies + true))
    near = np.vecdot(*(matcher.towers.meanings(table.turns(own)) for own in (replies, true)))
    said = [word in known for reply in replies for word in words(reply)]
    print(
        f"{name}: {bits:.2f} bits per character; {len(said) / len(replies):.1f} words a reply, {np.mean(said):.0%} "
        f"known; nearness {near.mean():.3f} ± {1.96 * near.std() / len(near) ** 0.5:.3f}"
    )


def a_token() -> float:
    """In milliseconds, of one sampled reply at a time."""
    start = time.perf_counter()
    drafts = [bot.generator.generate([own], Decoding(samples=1))[0][0] for own in histories[:10]]
    return 1000 * (time.perf_counter() - start) / sum(len(own.decoded.ids) + 1 for own in drafts)


a_token()  # The prompts are then in the cache.
with patch.object(Counts, "guess", return_value=[]):
    plain = a_token()
print(f"A token takes {plain:.1f} ms, and {a_token():.1f} with reading ahead")
