import copy
import json
import os
import shutil
from functools import cache, lru_cache

os.environ["HF_HUB_OFFLINE"] = "1"
os.environ["TOKENIZERS_PARALLELISM"] = "false"  # The workers have the cores.
os.environ["NO_PROXY"] = os.environ["no_proxy"] = "127.0.0.1"

import mocks
import pytest
import standins
import torch
from filelock import FileLock
from hypothesis import settings
from playwright.sync_api import sync_playwright

import lalia
from lalia import hardware
from lalia.building import tuning
from lalia.models.base import prepare
from lalia.models.hub import fetch
from lalia.text import language

# The tests build many bots from the same few dialogues.
language._chances = lru_cache(5_000)(language._chances)
tuning.RANKED_CASES, tuning.ANSWERED_CASES = 12, 6

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_make_parametrize_id(val, argname):
    """An archive's bytes hold the time, and all workers must give a test the same name."""
    return argname if isinstance(val, bytes) else None


@pytest.fixture
def fp32(monkeypatch):
    """For comparisons that bf16 would blur."""
    monkeypatch.setattr(hardware, "compute_dtype", lambda: torch.float32)


@pytest.fixture(scope="session")
def checkpoint(tmp_path_factory):
    return cache(lambda family: standins.save(family, tmp_path_factory.mktemp(family)))


@pytest.fixture(scope="session")
def prepared(checkpoint):
    """A family may start with `bert2bert:`, `turnwise:` or `blanks:`. Each call gives a model of its own."""

    def make(family, dialogues=standins.GREEK[:60], vocabulary="auto"):
        form, _, family = family.rpartition(":")
        base = fetch("bert2bert:" * (form in ("bert2bert", "turnwise")) + str(checkpoint(family)))
        return prepare(base, dialogues, vocabulary, blanks=form == "blanks", turnwise=form == "turnwise")[0]

    usual = cache(make)
    return lambda family, *more, **named: (
        make(family, *more, **named) if more or named else copy.deepcopy(usual(family))
    )


@pytest.fixture(scope="session")
def small(checkpoint):
    """The options of a build that takes seconds."""
    return {"base": checkpoint("xlm-roberta"), "encoder": checkpoint("bert"), "steps": 6}


@pytest.fixture(scope="session")
def bot(small, tmp_path_factory):
    """The first worker that needs it builds it, and each has a copy."""
    root = tmp_path_factory.getbasetemp()
    built = (root.parent if "PYTEST_XDIST_WORKER" in os.environ else root) / "built" / "greek"
    with FileLock(built.with_suffix(".wait")):
        if not built.exists():
            lalia.build(standins.GREEK[:120], built, **small | {"steps": 150})
    return lalia.load(shutil.copytree(built, tmp_path_factory.mktemp("bots") / "greek"))


@pytest.fixture
def jsonl(tmp_path):
    def write(records, name="data.jsonl"):
        lines = (json.dumps(r.to_json() if isinstance(r, lalia.Dialogue) else r, ensure_ascii=False) for r in records)
        (tmp_path / name).write_text("\n".join(lines) + "\n", encoding="utf-8")
        return str(tmp_path / name)

    return write


@pytest.fixture
def saved(tmp_path):
    """Write a file, and return its path."""

    def write(content, name="data.txt", encoding="utf-8"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return tmp_path / name

    return write


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    os.environ["LALIA_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("There is no chromium on the PATH.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"])


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr("lalia.endpoint.FIRST_WAIT", 0.01)
    with mocks.ChatServer() as running:
        yield running
