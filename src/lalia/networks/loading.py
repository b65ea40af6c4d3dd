"""Opening one of the systems' own writers."""

from pathlib import Path

from lalia.networks.attentive import Attentive
from lalia.networks.disentangled import Disentangled
from lalia.networks.own import OwnWriter
from lalia.networks.reading import Reading
from lalia.networks.two_way import SharedWriter

_WRITERS: dict[str, type[OwnWriter]] = {own.kind: own for own in (Attentive, Disentangled, Reading, SharedWriter)}


def load_writer(kind: str, folder: Path) -> OwnWriter:
    return _WRITERS[kind].load(folder)
