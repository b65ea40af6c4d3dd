"""A bot that learns Shakespeare's style from his plain text alone, and one without the style.

python benchmarks/style.py DATA OUT --minutes 20
"""

import argparse
from pathlib import Path

from running import lalia, measure, report

from lalia import chat

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path)
parser.add_argument("out", type=Path, help="a bot that is there already is only tested")
parser.add_argument("--minutes", default=20)
parser.add_argument("--only", choices=["with", "without"])
options, more = parser.parse_known_args()
talk, text = options.data / "dailydialog", options.data / "shakespeare/train.original.nltktok.xz"
test = options.data / "dailydialog-el/test.en.jsonl.xz"

for name in [options.only] if options.only else ["with", "without"]:
    bot, style = options.out / name, ["--style", f"bard={text}"] * (name == "with")
    if not bot.exists():
        arguments = "--minutes", options.minutes, "--out", bot, *style, *more
        report(name, lalia("build", talk / "dialogues_train.txt.xz", *arguments))
    measure(bot, test, "bits_per_char,r@1,f1,distinct_replies", "--sample", 150)
    if style:
        measure(bot, test, "style_encoder,style_svm,f1,distinct_replies", "--style", "bard", "--sample", 150)
        for turn in (
            "Good morning! How are you?",
            "Where are you going?",
            "Do you love me?",
            "How much is this shirt?",
        ):
            print(turn, *(f"  {chat(bot, style=own).say(turn)}" for own in (None, "bard")), sep="\n")
