"""Observing written replies, with or without a bot. Torch is imported only for a metric that needs a model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from lalia.evaluation import embedding
from lalia.evaluation.metrics import metric
from lalia.evaluation.observations import Answer, Kind, Observations
from lalia.text.normalise import without_accents, words

if TYPE_CHECKING:
    from lalia.evaluation.bertscore import BertScore

BERTSCORE_MODEL = "google-bert/bert-base-multilingual-cased"


@dataclass(frozen=True)
class Judge:
    metrics: Sequence[str]
    bertscore_model: str | None = None
    bertscore_layer: int | None = None
    vectors: str | None = None
    """A file of word vectors. Without one, the embedding metrics use those of BERTScore's model."""

    @property
    def needs(self) -> set[Kind]:
        return {metric(name).needs for name in self.metrics}

    def check(self) -> None:
        """Fail now, not after the replies have been written."""
        self.observe([])

    def observe(self, answers: list[Answer]) -> Observations:
        seen = Observations(answers=answers)
        if "bertscores" in self.needs:
            seen.bertscores, seen.methods["bertscores"] = self._model.similarities(answers), self._model.signature
        if "embeddings" in self.needs:
            wanted = {word for a in answers for text in (a.text, *a.references) for word in words(text)}
            if self.vectors is None:
                vectors = {word: own.numpy() for word, own in self._model.word_vectors(sorted(wanted)).items()}
            else:
                vectors = embedding.read_vectors(self.vectors, wanted)
            seen.embeddings = embedding.similarities(answers, vectors)
            name = self._model.name if self.vectors is None else Path(self.vectors).name
            seen.methods["embeddings"] = f"vectors:{name}|tok:words|known:{len(vectors) / max(len(wanted), 1):.0%}"
        return seen

    def folded(self, answers: Sequence[Answer]) -> Observations:
        """The same without capitals and accents on either side, which some models cannot write."""
        return self.observe(
            [replace(a, text=_fold(a.text), references=tuple(map(_fold, a.references))) for a in answers]
        )

    @cached_property
    def _model(self) -> BertScore:
        from lalia.evaluation.bertscore import BertScore

        return BertScore(self.bertscore_model or BERTSCORE_MODEL, self.bertscore_layer)


def _fold(text: str) -> str:
    return without_accents(text.lower())
