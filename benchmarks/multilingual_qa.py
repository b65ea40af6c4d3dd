"""Multilingual question answering on the COVID FAQ sets: the full model, its five ablations and two baselines.

python benchmarks/multilingual_qa.py DATA OUT

Answers are written, and compared, up to the recipe's `answer_tokens`. `monolingual` is a network for each language,
trained on nothing else; `multitask` adds the shared embeddings' pre-training.
"""

from collections import Counter

from ablation import Ablation, replies

from lalia import read
from lalia.data.splitting import divide
from lalia.evaluation.judge import Judge
from lalia.evaluation.observations import Answer, Observations
from lalia.models.routes import ANSWER, Route
from lalia.text.normalise import key

ALONE = {f"training.{name}": False for name in ("round_trip", "cross_lingual", "translation")}
ALONE |= {"training.word_translation_epochs": 0}
VARIANTS = {
    "full": {},
    "monolingual": ALONE | {"training.pre_training_epochs": 0},
    "multitask": ALONE,
    **{f"no-{name}": {f"training.{name}": False} for name in ("cross_lingual", "round_trip", "monolingual")},
    **{f"no-{name}": {f"training.{name}_epochs": 0} for name in ("word_translation", "pre_training")},
}
LANGUAGES = "en", "de", "pl", "it", "sv"
bench = Ablation(__doc__, "multilingual_qa")


def split(part):
    """A question, or an answer, stands once. A sixth of each language is the test."""
    found = read([bench.data / "covid_faq_deepset/faq_200327.tsv.xz", bench.data / "covid_faq_jhu"])
    for turn in (0, 1):
        found = list({key(own.turns[turn]): own for own in found if len(own.turns) == 2}.values())
    counts = Counter(own.lang for own in found)
    parts = (divide([own for own in found if own.lang == code], [counts[code] // 6], 0) for code in LANGUAGES)
    return [own for both in parts for own in both[part]]


def test(name, changes):
    system = bench.system(changes | {"data.train": bench.made("train", lambda: split(0))})
    model = bench.sharing(system).train().model
    tests, limit = read(bench.made("test", lambda: split(1)))[: bench.sample], model.template.reply_tokens
    texts = replies(model, [Route(ANSWER, own.lang, own.lang).dialogue(own.turns[0]) for own in tests], limit)
    found = [
        Answer(i, text, (model.tokenizer.start_of(own.turns[1], limit),), True)
        for i, (own, text) in enumerate(zip(tests, texts, strict=True))
    ]
    return {
        "": Observations(answers=found),
        "but English": Observations(answers=[a for a in found if tests[a.group].lang != "en"]),
    }


bench.run(VARIANTS, test)
judge = Judge(["embedding_average"])
bench.show(
    VARIANTS,
    [*(f"bleu_{n}" for n in (1, 2, 3, 4)), *(f"embedding_{n}" for n in ("average", "extrema", "greedy"))],
    lambda seen: judge.observe(seen.answers),
)
