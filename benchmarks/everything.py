"""Times the commands through each interface that has them, on a small input and on one ten times as large.

python benchmarks/everything.py DATA BOT OUT            BOT is one that greek.py built
python benchmarks/everything.py DATA BOT OUT --peers    then each comparison with a peer; needs the `peers` extra

The command line's time includes starting and loading, and has the peak memory beside it. Python and HTTP are timed with
the bot open and warm, on dialogues that the warming did not use.
"""

import argparse
import shutil
import subprocess
import sys
import time
from functools import reduce
from pathlib import Path

import clients
from running import lalia as command

import lalia
from lalia.data.writing import write
from lalia.evaluation.tables import Table

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path)
parser.add_argument("bot", type=Path)
parser.add_argument("out", type=Path, help="a new folder")
parser.add_argument("--size", type=int, default=5, help="dialogues in the small input; data commands get 100 times")
parser.add_argument("--only", nargs="+", help="features; with --peers, also the scripts that compare, without .py")
parser.add_argument("--peers", action="store_true")
parser.add_argument("--minutes", default="15", help="of a peer's training, beside a whole build")
parser.add_argument("--llama-cpp", nargs=2, metavar=("SERVER", "STOCK"), help="as llama_cpp.py takes them")
options = parser.parse_args()
data, out, greek = options.data, options.out, options.data / "dailydialog-el"
asked, talks = lalia.read(greek / "test.el.rank.jsonl.xz"), lalia.read(data / "dailydialog/dialogues_train.txt.xz")


def place():
    """Each output goes where nothing is yet."""
    return scratch / str(time.time_ns())


def file_of(dialogues):
    write(path := place().with_suffix(".jsonl"), dialogues)
    return path


def text_of(dialogues):
    (path := place().with_suffix(".txt")).write_text(
        "\n\n".join(" ".join(d.turns) for d in dialogues), encoding="utf-8"
    )
    return path


def lines_of(dialogues, turn):
    (path := place().with_suffix(".txt")).write_text("\n".join(own.turns[turn] for own in dialogues), encoding="utf-8")
    return path


def few(size):
    return asked[: options.size] if size == options.size else asked[-size:]


def many(size):
    return talks[: 100 * size]


def copy_of_bot():
    return shutil.copytree(options.bot, place())


def recipe(head, size):
    (path := place().with_suffix(".toml")).write_text(
        f"""{head}
        k = {4 * size}
        data = {{ train = '{file_of(talks[:500]).name}', test = '{file_of(talks[-size:]).name}', most.valid = 2 }}
        training = {{ epochs = 1, batch = 4 }}"""
    )
    return path


STUDY = "models = 'distilbert/distilgpt2'\napproaches = 'native'\nseeds = 0\nevaluation.metrics = 'bits_per_char'"
FEATURES = {
    "study": lambda n: ([recipe(STUDY, n)], {"out": place()}),
    "train": lambda n: ([recipe("model = 'distilbert/distilgpt2'", n)], {"out": place()}),
    "chat": lambda n: ([options.bot], {"typed": [own.turns[-1] for own in few(n)]}),
    "docs": lambda n: ([copy_of_bot(), text_of(talks[: 10 * n])], {}),
    "compare": lambda n: ([[options.bot, options.bot]], {"data": file_of(few(n)), "metrics": "bits_per_char"}),
    "survey create": lambda n: ([file_of(few(n))], {"bots": options.bot, "items": n, "out": place()}),
    "data translate": lambda n: (
        [file_of(talks[:n])],
        {"to": "de", "model": "t5", "out": place().with_suffix(".jsonl")},
    ),
    "data import": lambda n: ([file_of(many(n))], {"out": place().with_suffix(".jsonl")}),
    "data check": lambda n: ([file_of(many(n))], {}),
    "data split": lambda n: ([file_of(many(n))], {"out": place()}),
    "data augment": lambda n: ([file_of(many(n))], {"out": place().with_suffix(".jsonl"), "noise": "typos"}),
    "score": lambda n: ([lines_of(many(n), 0), lines_of(many(n), 1)], {}),
    "reply": lambda n: ([options.bot, file_of(few(n))], {}),
    "rank": lambda n: ([options.bot, file_of(few(n))], {}),
    "eval": lambda n: ([options.bot, file_of(few(n))], {"metrics": "bits_per_char,r@1"}),
    "build --docs": lambda n: ([None], {"docs": text_of(talks[: 10 * n]), "out": place()}),
    "build": lambda n: ([file_of(talks[: 10 * n])], {"steps": 3, "out": place()}),
    "export": lambda n: ([options.bot], {"out": place()}),
}
"""For a size, the arguments and the options of a command."""
PEERS = [
    ("training_speed", greek / "train.el.jsonl.xz"),
    ("seq2seq_speed", greek / "train.el.jsonl.xz", "--models", "bert2bert:FacebookAI/xlm-roberta-base", "mt5-shape"),
    ("headline", greek, out / "xlm-r", "--minutes", options.minutes),
    ("headline", greek, out / "smollm2", "--minutes", options.minutes, "--base", "HuggingFaceTB/SmolLM2-135M-Instruct"),
    ("reply_speed", options.bot, greek / "test.el.jsonl.xz", "--scored", "10"),
    ("reply_speed", out / "smollm2/bot", greek / "test.el.jsonl.xz", "--tokens", "32", "--replies", "10"),
    ("scoring_speed", options.bot, greek),
    ("dual_speed", data),
    ("bertscore", greek / "test.el.jsonl.xz"),
    ("translation", data, out / "translation", "--dialogues", "100", "--beams", "2"),
]
if options.llama_cpp:
    PEERS.append(("llama_cpp", out / "smollm2/bot", greek / "test.el.jsonl.xz", *options.llama_cpp))


def timed(work, *arguments, **named):
    start = time.perf_counter()
    work(*arguments, **named)
    return f"{time.perf_counter() - start:.2f}"


def talk(bot, typed):
    return [*map(lalia.chat(bot).say, typed)]


def by_command(words, arguments, named):
    typed, flags = named.pop("typed", None), {key: "--bot" if key == "bots" else f"--{key}" for key in named}
    given = [own for one in filter(None, arguments) for own in (one if isinstance(one, list) else [one])]
    return command(
        *words, *given, *(own for key in named for own in (flags[key], named[key])), typed=typed and "\n".join(typed)
    )


def in_python(words, arguments, named):
    if arguments[0] == options.bot:
        (bot := lalia.load(options.bot)).warm_up()
        arguments = [bot, *arguments[1:]]
    work = reduce(getattr, [word.replace("import", "import_") for word in words], lalia)
    return timed(talk if words == ["chat"] else work, *arguments, **named)


def over_http(size):
    with clients.server(*clients.LALIA, options.bot) as running:
        return timed(clients.ask_each, running, [clients.chat(own.turns) for own in few(size)])


if unknown := set(options.only or ()) - (known := {*FEATURES, *(script for script, *_ in PEERS if options.peers)}):
    parser.error(f"--only has no {', '.join(sorted(unknown))}. It takes: {', '.join(sorted(known))}")
chosen, rows = options.only or known, []
(scratch := out / "scratch").mkdir(parents=True)
for name in (name for name in FEATURES if name in chosen):
    words = [word for word in name.split() if not word.startswith("-")]
    for size in [options.size] if name == "export" else [options.size, 10 * options.size]:
        run = by_command(words, *FEATURES[name](size))
        python, http = in_python(words, *FEATURES[name](size)), over_http(size) if name == "reply" else ""
        rows.append([name, f"{size // options.size}x", python, f"{run.seconds:.2f}", f"{run.gigabytes:.1f}", http])
        print(*rows[-1], file=sys.stderr)
        shutil.rmtree(scratch)
        scratch.mkdir()
if rows:
    print(Table("Seconds", ["Feature", "Input", "Python", "Command line", "GB", "HTTP"], rows).markdown())
failed = []
for script, *arguments in (peer for peer in PEERS if peer[0] in chosen):
    print(f"\n{script}.py", flush=True)
    if subprocess.call([sys.executable, Path(__file__).with_name(f"{script}.py"), *arguments]):
        failed.append(script)
sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
