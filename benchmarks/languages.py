"""The same command on Indonesian, Korean, Odia and Quechua.

python benchmarks/languages.py DATA OUT
"""

import argparse
import json
from pathlib import Path

from running import lalia, measure, report

from lalia import read
from lalia.data.splitting import hold_out
from lalia.text.language import foreign_language

FILES = {
    "id": "xpersona/Id_persona_split_valid_human_annotated.json.xz",
    "ko": "xpersona/Ko_persona_split_valid_human_annotated.json.xz",
    "or": "stories/or.dialogues.jsonl.xz",
    "qu": "stories/qu.dialogues.jsonl.xz",
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path)
parser.add_argument("out", type=Path, help="a new folder")
parser.add_argument("--minutes", default=3)
parser.add_argument("--languages", nargs="+", default=list(FILES))
options = parser.parse_args()
options.out.mkdir(parents=True, exist_ok=True)

for code in options.languages:
    # Two of the files also hold Spanish dialogues. They go to the build, which has to cope, but not to the test.
    train, test = hold_out(read(options.data / FILES[code]), seed=1)
    test = [dialogue for dialogue in test if foreign_language(dialogue.replies, code) is None]
    parts = {"train": train, "test": test, "asked": [dialogue.before(3) for dialogue in test[:6]]}
    paths = {name: options.out / f"{code}.{name}.jsonl" for name in parts}
    for name, dialogues in parts.items():
        paths[name].write_text("".join(json.dumps(dialogue.to_json()) + "\n" for dialogue in dialogues))
    bot = options.out / code
    report(
        f"{code}, {len(train)} dialogues",
        lalia("build", paths["train"], "--lang", code, "--minutes", options.minutes, "--out", bot),
    )
    measure(bot, paths["test"], "bits_per_char,lost_share,r@1,right_language,distinct_replies", "--sample", 100)
    for history, line in zip(parts["asked"], lalia("reply", bot, paths["asked"]).output.splitlines(), strict=True):
        print(f"  {history.turns[-1]}\n    -> {json.loads(line)['reply']}", flush=True)
