"""From the figures to advice, and to the text that the command prints."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from lalia.checking.measuring import LONG_TURN, Figures, Repeats, Spread
from lalia.models.presets import PRESETS
from lalia.text.language import language_name

FEW_REPLIES = 1_000
MANY_TOKENS_A_WORD = 3.0
_FOREIGN_SHARE = 0.02
_LISTED = 12


@dataclass(frozen=True)
class Advice:
    problem: str
    remedy: str


@dataclass(frozen=True)
class Report:
    figures: Figures
    advice: list[Advice]

    @classmethod
    def of(cls, figures: Figures) -> Report:
        return cls(figures, list(_advice(figures)))

    def to_json(self) -> dict[str, Any]:
        return asdict(self.figures) | {"advice": [asdict(advice) for advice in self.advice]}

    def __str__(self) -> str:
        seen = self.figures
        sizes = [
            f"{n}: {s.dialogues:,} dialogues, {s.turns:,} turns, {s.replies:,} replies" for n, s in seen.files.items()
        ]
        leaks = [f"{leak.of} in {leak.into}: {_repeats(leak.dialogues)} ({leak.share:.1%})" for leak in seen.leaks]
        tokens = (f"{name} {'not available' if value is None else value}" for name, value in seen.tokens_a_word.items())
        rows = {
            "Sizes": _shortened(sizes),
            "Turns a dialogue": [_spread(seen.turns_a_dialogue)],
            "Characters a turn": [_spread(seen.characters_a_turn)],
            "Languages": [_languages(seen.languages)],
            "Garbled turns": [f"{seen.garbled.count:,} that can be mended, {seen.lost_characters.count:,} that cannot"],
            "Duplicates": [_repeats(seen.duplicates)],
            "Leaks": _shortened(leaks) or ["none" if len(sizes) > 1 else "give each split as a file to look for them"],
            "Tokens a word": [", ".join(tokens)],
        }
        lines = [f"{'' if i else title:<19}{line}" for title, own in rows.items() for i, line in enumerate(own)]
        advice = [f"- {advice.problem}\n  {advice.remedy}" for advice in self.advice]
        return "\n".join([*lines, "", *(["What to do", *advice] if advice else ["Nothing needs doing."])])


def _advice(seen: Figures) -> Iterator[Advice]:
    sizes = seen.files.values()
    if (replies := sum(size.replies for size in sizes)) < FEW_REPLIES:
        yield Advice(
            f"There are only {replies:,} replies, so a bot will mostly repeat them.",
            "Add dialogues, or make more with lalia data translate or lalia data augment.",
        )
    if alone := sum(size.without_reply for size in sizes):
        yield Advice(f"{alone:,} dialogues have no reply.", "Add their replies. A build leaves them out.")
    if seen.long_turns.count:
        yield Advice(
            f"{seen.long_turns.count:,} turns are over {LONG_TURN:,} characters, first at {seen.long_turns.first}.",
            "Shorten them: a bot reads only a part of so long a turn, and writes none.",
        )
    main, share = next(iter(seen.languages.items()))
    if share < 1 - _FOREIGN_SHARE:
        yield Advice(
            f"{1 - share:.0%} of the dialogues do not look like {language_name(main)}.",
            "Build with --lang to leave out other languages, or with --lang and --translate to translate them.",
        )
    if seen.garbled.count:
        yield Advice(
            f"{seen.garbled.count:,} turns were once read in the wrong encoding, first at {seen.garbled.first}.",
            "A build mends them, and so does lalia data import --mend.",
        )
    if seen.lost_characters.count:
        yield Advice(
            f"{seen.lost_characters.count:,} turns have lost letters, first at {seen.lost_characters.first}.",
            "Export the data again as UTF-8.",
        )
    if seen.duplicates.near:
        yield Advice(
            f"{seen.duplicates.near:,} dialogues repeat another of their file, exactly or nearly.",
            "Splits keep them together. To keep one of each, run lalia data import --unique.",
        )
    for leak in seen.leaks[:3]:
        yield Advice(
            f"{leak.share:.1%} of {leak.of} is also in {leak.into}, so scores on it reward memorising.",
            "Give all the files to lalia data split, which keeps copies on one side.",
        )
    for name, value in seen.tokens_a_word.items():
        if value is not None and value > MANY_TOKENS_A_WORD:
            yield Advice(
                f"The {name} preset ({PRESETS[name].model}) spends {value} tokens on a word.",
                "Give a build enough --minutes to extend the vocabulary, or choose a --base that spends fewer.",
            )


def _repeats(found: Repeats) -> str:
    return (
        f"{found.verbatim:,} verbatim, {found.exact:,} ignoring case and punctuation, {found.near:,} with near copies"
    )


def _spread(spread: Spread) -> str:
    return f"median {spread.median:g}, 95% up to {spread.p95:g}, longest {spread.longest:,}"


def _languages(shares: dict[str, float]) -> str:
    return ", ".join(f"{language_name(code)} ({code}) {share:.1%}" for code, share in list(shares.items())[:5])


def _shortened(lines: list[str]) -> list[str]:
    return lines if len(lines) <= _LISTED else [*lines[:_LISTED], f"and {len(lines) - _LISTED:,} more"]
