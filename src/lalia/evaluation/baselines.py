"""What a bot has to beat: a character n-gram that ignores the history."""

import math
from collections.abc import Sequence

from lalia.dialogue import Exchange
from lalia.evaluation.observations import Likelihood
from lalia.text.characters import CharacterModel, grams

MAX_CHARACTERS = 1_000_000


class CharacterBaseline:
    def __init__(self, texts: Sequence[str]) -> None:
        self._model = CharacterModel(texts[:: math.ceil(sum(map(len, texts)) / MAX_CHARACTERS)])

    def likelihood(self, cases: Sequence[Exchange]) -> Likelihood:
        own = [gram for case in cases for gram in grams(case.reply)]
        nats = -sum(math.log(self._model.probability(gram)) for gram in own)
        return Likelihood(cases[0].group, nats, len(own), len(own) - len(cases), replies=len(cases))
