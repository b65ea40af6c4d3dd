"""The functions of `lalia survey`."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from lalia.api.bots import Folder, folder_of, load, name_of
from lalia.bot.manifest import Manifest
from lalia.bot.settings import MODES
from lalia.console import in_batches, note
from lalia.data import Data, read
from lalia.data.unpacking import one_file
from lalia.endpoint import KEY, Client, Endpoint
from lalia.errors import LaliaError, listed, require_choice
from lalia.files import flush, scratch_beside, write_text, writing
from lalia.journal import Journal
from lalia.server.settings import is_loopback
from lalia.survey import gathering, wording
from lalia.survey.design import MAX_ITEMS, MAX_SYSTEMS, PAIRS, Design, Item
from lalia.survey.store import FILE, Store
from lalia.survey.wording import Wording
from lalia.text.language import detect, language_code

if TYPE_CHECKING:
    from lalia.bot.bot import Bot
    from lalia.server.running import Server
    from lalia.survey.findings import Findings

type Named[Source] = Sequence[Source] | Mapping[str, Source]
"""In a list, each is named after itself, or is written NAME=SOURCE."""

TRUTH = "true replies"
_TEMPERATURE = 0.7


def create(
    data: Data,
    out: Folder,
    *,
    bots: Named[Bot | Folder] = (),
    replies: Named[Folder] = (),
    models: Named[str] = (),
    endpoint: str | Endpoint | Sequence[str | Endpoint] = (),
    truth: bool = True,
    items: int = 50,
    form: str = "scales",
    criteria: str | Sequence[str] = "fluency,coherence",
    scale: int = 5,
    pages: int | None = None,
    overlap: int = 3,
    checks: int = 1,
    age: bool = True,
    lang: str | None = None,
    text: Folder | None = None,
    mode: str = "auto",
    seed: int = 0,
) -> Path:
    """Gather each system's replies to a sample of the data, and write a survey of them into a new folder."""
    require_choice("mode", mode, MODES)
    if not 1 <= items <= MAX_ITEMS:
        raise LaliaError(f"--items is {items}. It must be from 1 to {MAX_ITEMS:,}.")
    _require_new(out := Path(out))
    dialogues, files = read(data), _named(replies, lambda path: Path(path).name.partition(".")[0])
    asked = gathering.questions(dialogues, items, seed, at_the_end=bool(files))
    if truth and any(own.reference for own in asked):
        asked = [own for own in asked if own.reference]
    language = language_code(lang or dialogues[0].lang or detect([turn for own in asked for turn in own.history.turns]))
    form, wanted = form.lower(), tuple(dict.fromkeys(listed(criteria)))
    length = min((15 if form == PAIRS else 5) if pages is None else pages, len(asked))
    design = Design(form, wanted, scale, length, overlap, checks, age, language)

    journal, histories = Journal(["survey", os.path.abspath(out)]), [own.history for own in asked]
    sources: list[tuple[str, Callable[[], Sequence[str]]]] = [
        *((name, partial(gathering.replies_in, os.fspath(path), dialogues, asked)) for name, path in files),
        *(
            (name, partial(gathering.replies_of, own, name, asked, language, journal))
            for name, own in _clients(models, endpoint)
        ),
    ]
    for name, bot in _named(bots, name_of):
        Manifest.load(folder_of(bot))
        sources.append((name, partial(_replies, bot, histories, mode)))
    if truth and asked[0].reference:
        sources.append((TRUTH, lambda: [own.reference or "" for own in asked]))
    _check_names([name for name, _ in sources], design)

    with scratch_beside(out.resolve()) as scratch:
        (unfinished := scratch / "new").mkdir(0o700)
        write_text(unfinished / wording.FILE, _interface(text, design))
        Wording.read(os.fspath(unfinished / wording.FILE), design.criteria)
        texts = {name: source() for name, source in sources}
        names = [str(dialogues[own.row].id) for own in asked]
        names = names if len(set(names)) == len(names) else [str(own.row + 1) for own in asked]
        found = [
            Item(names[i], own.shown, own.reference, {name: said[i] for name, said in texts.items()})
            for i, own in enumerate(asked)
        ]
        with writing(out):
            Store.write(unfinished, design, found)
            flush(unfinished / FILE)
            _require_new(out)
            unfinished.replace(out.resolve())
    journal.discard()
    raters = -(-len(design.tasks(len(found), list(texts))) * overlap // design.pages)
    note(
        f"{len(found):,} items, with replies from {', '.join(texts)}. {raters:,} raters would see each {overlap} times."
    )
    return out


def serve(survey: Folder, *, host: str = "127.0.0.1", port: int = 8001, wait: bool = True) -> Server:
    """Serve a survey to its raters. The server's `url` is their link. Without `wait`, return once it answers."""
    from lalia.server.running import Server, bound
    from lalia.survey.site import Site

    with ExitStack() as undo:
        store = undo.enter_context(closing(Store(Path(survey))))
        site = Site(store, _wording(store))
        server = Server(site.app(), undo.enter_context(bound(host, port)), store.close, site.path)
        undo.pop_all()
    reach = "Only this computer can open it; --host 0.0.0.0 lets others in."
    note(
        f"The raters' link: {server.url}\n{reach if is_loopback(host) else 'Put in the address that they reach it by.'}"
    )
    if wait:
        server.wait()
    return server


def judge(survey: Folder, *, model: str, endpoint: str | Endpoint) -> int:
    """Have a model fill in every page of a survey. Gives how many it has filled in."""
    from lalia.survey import judging

    client = Client(Endpoint(endpoint) if isinstance(endpoint, str) else endpoint, model, 0)
    with closing(Store(Path(survey))) as store:
        return judging.judge(store, _wording(store), client, model)


def report(
    source: Folder,
    *,
    out: Folder | None = None,
    metrics: str | Sequence[str] | None = None,
    bot: Bot | Folder | None = None,
    keep_failed: bool = False,
    bertscore_model: str | None = None,
    vectors: str | None = None,
) -> Findings:
    """The statistics of a survey, or of a table of ratings. With `out`, also write them there."""
    from lalia.evaluation.judge import Judge
    from lalia.evaluation.metrics import FROM_TEXT, chosen
    from lalia.survey import ratings
    from lalia.survey.findings import Findings

    measures, path = Judge(chosen(metrics, FROM_TEXT), bertscore_model, None, vectors), Path(source)
    if path.is_dir() or path.name == FILE:
        with closing(Store(path if path.is_dir() else path.parent)) as store:
            collected = ratings.from_survey(store, keep_failed)
    else:
        collected = ratings.from_table(os.fspath(source))
    if not collected.ratings:
        left_out = " but those of raters who failed a check; --keep-failed counts them" * bool(collected.failed)
        raise LaliaError(f"{source} has no ratings yet{left_out}.")
    findings = Findings.of(collected, measures, None if bot is None else load(bot), keep_failed)
    if out is not None:
        from lalia.survey.writing import write

        write(findings, path, Path(out))
    return findings


def _replies(bot: Bot | Folder, histories: Sequence[Any], mode: str) -> list[str]:
    return in_batches("Replying", histories, partial(load(bot).reply, mode=mode))


def _named(given: Named[Any], default_name: Callable[[Any], str]) -> list[tuple[str, Any]]:
    if isinstance(given, Mapping):
        return list(given.items())
    found = []
    for own in given if isinstance(given, Sequence) and not isinstance(given, str) else [given]:
        name, is_named, rest = own.partition("=") if isinstance(own, str) and not os.path.exists(own) else ("", "", "")
        found.append((name.strip(), rest) if is_named else (default_name(own), own))
    return found


def _clients(models: Named[str], endpoint: str | Endpoint | Sequence[str | Endpoint]) -> list[tuple[str, Client]]:
    named, given = _named(models, str), [endpoint] if isinstance(endpoint, str | Endpoint) else endpoint
    endpoints = [Endpoint(own) if isinstance(own, str) else own for own in given]
    if len(endpoints) not in (len(named), min(len(named), 1)):
        raise LaliaError("Give one --endpoint for all the --model options, or one for each.")
    if os.environ.get(KEY) and len({urlsplit(own.url).netloc for own in endpoints}) > 1:
        raise LaliaError(f"{KEY} would go to several servers. Unset it, or give one server's replies as a file.")
    return [(name, Client(endpoints[i % len(endpoints)], model, _TEMPERATURE)) for i, (name, model) in enumerate(named)]


def _check_names(names: Sequence[str], design: Design) -> None:
    least = 2 if design.form == PAIRS else 1
    if not least <= len(names) <= MAX_SYSTEMS:
        raise LaliaError(
            f"There are {len(names)} systems. Give from {least} to {MAX_SYSTEMS}: --bot, --replies, --model."
        )
    folded = [name.casefold() for name in names]
    for name in names:
        if not name or folded.count(name.casefold()) > 1:
            raise LaliaError(f"Each system needs a name of its own, and {name!r} is none. Write it as NAME=SOURCE.")


def _require_new(out: Path) -> None:
    with writing(out):
        if out.resolve() == Path.cwd() or (out.exists() and (out.is_file() or os.listdir(out))):
            raise LaliaError(f"{out} is taken, and a survey replaces nothing. Give --out a new folder.")


def _interface(text: Folder | None, design: Design) -> str:
    """A file, or the language of one of Lalia's own."""
    if text is not None and os.fspath(text).lower() not in ("en", "el"):
        Wording.read(os.fspath(text), design.criteria)
        return one_file(os.fspath(text)).text
    return wording.built_in(design.language if text is None else os.fspath(text)) or wording.built_in("en") or ""


def _wording(store: Store) -> Wording:
    return Wording.read(os.fspath(store.folder / wording.FILE), store.design.criteria)
