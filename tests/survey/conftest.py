from contextlib import ExitStack

import pytest

import lalia


@pytest.fixture
def create(tmp_path, saved):
    """A survey of two files of replies and the true ones. A reply's first word gives its system away."""

    def make(count=6, first="ΠΡΩΤΗ", **options):
        turns = [(f"Ερώτηση {i};", f"ΑΛΗΘΙΝΗ απάντηση {i}") for i in range(count)]
        data = [
            {"lang": "el", "messages": [question, {"role": "assistant", "content": true}]} for question, true in turns
        ]
        words = {"zebra": first, "walrus": "ΔΕΥΤΕΡΗ"}
        files = [
            saved("\n".join(f"{word} {'απάντηση ' * (i % 3)}{i}" for i in range(count)), f"{name}.txt")
            for name, word in words.items()
        ]
        return lalia.survey.create(data, tmp_path / "survey", replies=files, **{"pages": 3, "text": "en"} | options)

    return make


@pytest.fixture
def link():
    with ExitStack() as running:
        yield lambda survey: running.enter_context(lalia.survey.serve(survey, port=0, wait=False)).url
