"""What a survey asks, and of what."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

from lalia.errors import LaliaError, require_choice

PAIRS = "pairs"
FORMS = ("scales", PAIRS)
TIE = "tie"
MAX_ITEMS, MAX_SYSTEMS, MAX_CRITERIA, MAX_PAGES = 5_000, 12, 12, 200


@dataclass(frozen=True)
class Design:
    form: str
    criteria: tuple[str, ...]
    scale: int
    pages: int
    """For each rater, apart from pages that are only a check."""
    overlap: int
    checks: int
    age: bool
    language: str
    """Of the dialogues."""

    def __post_init__(self) -> None:
        require_choice("form", self.form, FORMS)
        if not 1 <= len(self.criteria) <= MAX_CRITERIA:
            raise LaliaError(f"There are {len(self.criteria)} criteria. Give from 1 to {MAX_CRITERIA}.")
        ranges = {"scale": (2, 10), "pages": (1, MAX_PAGES), "overlap": (1, 100), "checks": (0, self.pages)}
        for name, (least, most) in ranges.items():
            if not least <= getattr(self, name) <= most:
                raise LaliaError(f"--{name} is {getattr(self, name)}. It must be from {least} to {most}.")

    @property
    def length(self) -> int:
        """A check is one more reply on a page of scales, but needs a page of its own among pairs."""
        return self.pages + self.checks * (self.form == PAIRS)

    @property
    def choices(self) -> list[str]:
        return ["1", TIE, "2"] if self.form == PAIRS else [str(n) for n in range(1, self.scale + 1)]

    def fields(self, replies: int) -> dict[str, tuple[int, str]]:
        """A page's questions by name, each with its criterion and the place of the reply that it is about."""
        if self.form == PAIRS:
            return {f"best-{criterion}": (0, criterion) for criterion in self.criteria}
        return {f"reply{i + 1}-{criterion}": (i, criterion) for i in range(replies) for criterion in self.criteria}

    def is_complete(self, answers: Mapping[str, str], replies: int) -> bool:
        return all(answers.get(name) in self.choices for name in self.fields(replies))

    def tasks(self, items: int, systems: Sequence[str]) -> list[tuple[int, Sequence[str]]]:
        """An item and its systems for each page that there can be. Any start of the list has all pairs about evenly."""
        groups: list[Sequence[str]] = [*combinations(systems, 2)] if self.form == PAIRS else [systems]
        return [(item, groups[(item + turn) % len(groups)]) for turn in range(len(groups)) for item in range(items)]


@dataclass(frozen=True)
class Item:
    name: str
    history: Sequence[tuple[str, str]]
    """Roles and texts. The replies are the assistant's."""
    reference: str | None
    replies: Mapping[str, str]
    """By system."""
