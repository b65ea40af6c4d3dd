"""Whether replies are in a style, by two classifiers that are trained on text which the bot never learned from."""

from collections.abc import Callable, Sequence

from lalia.arrays import Floats
from lalia.text.normalise import words


def classified(
    plain: Sequence[str], styled: Sequence[str], encode: Callable[[Sequence[str]], Floats], texts: Sequence[str]
) -> list[tuple[float, ...]]:
    """For each text, 1 or 0 from a linear layer on a frozen encoder, and from an SVM on words and their letters."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline, make_union
    from sklearn.preprocessing import FunctionTransformer, StandardScaler
    from sklearn.svm import LinearSVC

    vectors = FunctionTransformer(lambda own: encode(own).reshape(len(own), -1))
    spelled = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4), preprocessor=lambda text: " ".join(words(text)))
    classifiers = (
        make_pipeline(vectors, StandardScaler(), LogisticRegression(alpha=50, class_weight="balanced", max_iter=500)),
        make_pipeline(
            make_union(TfidfVectorizer(analyzer=words), spelled), LinearSVC(class_weight="balanced", random_state=0)
        ),
    )
    labels = [0] * len(plain) + [1] * len(styled)
    return list(zip(*(own.fit([*plain, *styled], labels).predict(texts).tolist() for own in classifiers), strict=True))
