"""One test, which any number of bots can take: the same cases, the same sample and the same candidates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from lalia.console import in_batches
from lalia.data.cases import CANDIDATES, shuffled, with_candidates
from lalia.dialogue import Dialogue, Exchange
from lalia.evaluation import observe
from lalia.evaluation.judge import Judge
from lalia.evaluation.metrics import FROM_TEXT
from lalia.evaluation.observations import Answer, Observations, Similarity
from lalia.evaluation.observe import Subject
from lalia.evaluation.results import AS_GIVEN, FOLDED
from lalia.evaluation.retyping import retyped


@dataclass(frozen=True)
class Trial:
    """Likelihoods and given candidates cover all cases. Writing replies and drawing candidates cover `sample`."""

    cases: Sequence[Exchange]
    judge: Judge
    sample: int | None = None
    seed: int = 0
    candidates: int = CANDIDATES
    inputs: Sequence[str] = ()

    def views(self, subject: Subject, fold: bool) -> dict[str, Observations]:
        views = {AS_GIVEN: self._observe(subject, self.cases, self.cases)}
        if fold and views[AS_GIVEN].answers:
            views[FOLDED] = self.judge.folded(views[AS_GIVEN].answers)
        for name in self.inputs:
            typed = retyped(self.cases, name, self.seed)
            views[name] = self._observe(subject, typed, [_restored(case, subject) for case in typed])
        return views

    def sampled(self, cases: Sequence[Exchange]) -> list[Exchange]:
        return shuffled(cases, self.seed)[: self.sample]

    def _observe(self, subject: Subject, cases: Sequence[Exchange], restored: Sequence[Exchange]) -> Observations:
        needs, seen, sampled = self.judge.needs, Observations(), self.sampled(cases)
        if needs.intersection((*FROM_TEXT, "styles")):
            texts = in_batches("Replying", [case.history for case in sampled], subject.reply)
            seen = self.judge.observe(observe.answers(subject.language, sampled, texts))
            if "styles" in needs and subject.in_style:
                seen.styles = list(
                    map(Similarity, (case.group for case in sampled), subject.in_style(texts), strict=True)
                )
        if "unsaid" in needs and subject.unsaid:
            last = {case.group: case for case in cases if case.dialogue.question and case.dialogue.unsaid}.values()
            found = zip(last, subject.unsaid([case.history for case in last]), strict=True)
            seen.unsaid = [Answer(case.group, text or "", (case.dialogue.unsaid or "",), True) for case, text in found]
        if "likelihoods" in needs and subject.generator:
            seen.likelihoods = observe.all_likelihoods(subject.generator, restored)
        if "places" in needs and subject.rank:
            ranked = [case for case in cases if case.dialogue.answer is not None] or sampled
            questions = with_candidates(ranked, cases, self.seed, self.candidates)
            seen.places = observe.places(ranked, questions, in_batches("Ranking", questions, subject.rank))
            seen.methods["places"] = _candidates(questions, drawn=ranked is sampled)
        return seen


def _restored(case: Exchange, subject: Subject) -> Exchange:
    """As the generator gets it when the bot replies."""
    history = case.history.with_user_turns(subject.restore)
    return replace(case, dialogue=history.then(case.dialogue.messages[case.index]))


def _candidates(questions: Sequence[Dialogue], drawn: bool) -> str:
    counts = sorted({len(question.candidates) for question in questions})
    span = "-".join(map(str, dict.fromkeys((counts[0], counts[-1]))))
    return f"candidates:{span} {'drawn' if drawn else 'given'}"
