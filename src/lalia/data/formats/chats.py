"""From the messages of a chat export to dialogues."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby

from lalia.data.formats.file import File, Records
from lalia.data.privacy import Scrubber

SILENCE_SECONDS = 6 * 3600


@dataclass(slots=True)
class Post:
    place: str
    seconds: float
    author: str
    text: str


def dialogues(chats: Sequence[Sequence[Post]], mentioned: Iterable[str], file: File) -> Records:
    """Split at long silences, and join what one person sends in a row. `mentioned` are further people's names."""
    authors = list(dict.fromkeys(post.author for posts in chats for post in posts))
    names = {author: author if file.options.keep_private else _letters(i) for i, author in enumerate(authors)}
    if not file.options.keep_private:
        scrubber = Scrubber([*authors, *mentioned], (post.text for posts in chats for post in posts))
        for post in (post for posts in chats for post in posts):
            post.text = scrubber.scrub(post.text)
        for kind, count in scrubber.counts.items():
            file.dropped[f"private {kind} (--keep-private keeps them)"] += count
    silence = SILENCE_SECONDS if file.options.silence is None else file.options.silence
    for posts in chats:
        starts = [i for i, post in enumerate(posts) if not i or post.seconds - posts[i - 1].seconds > silence]
        for start, end in zip(starts, [*starts[1:], len(posts)], strict=False):
            turns = [
                {"name": names[author], "content": "\n".join(post.text for post in own)}
                for author, own in groupby(posts[start:end], lambda post: post.author)
            ]
            if len(turns) > 1:
                yield posts[start].place, {"messages": turns}
            else:
                file.dropped[f"messages that nobody answered within {silence / 60:g} minutes (--silence)"] += (
                    end - start
                )


def _letters(number: int) -> str:
    """A, B, ... Z, AA."""
    return (_letters(number // 26 - 1) if number >= 26 else "") + chr(ord("A") + number % 26)
