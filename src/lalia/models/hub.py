"""Finding a base model's files: in a folder, in the cache or on the Hugging Face Hub."""

from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, snapshot_download, try_to_load_from_cache

from lalia.errors import LaliaError
from lalia.models.presets import PRESETS, resolve

_SMALL_FILES = [
    "config.json",
    "*token*.json",
    "*.model",
    "*.spm",
    "vocab.*",
    "merges.txt",
    "chat_template.*",
    "*.index.json",
]
_WEIGHTS = ["model*.safetensors", "pytorch_model*.bin"]
REMEDY = f"Give a Hugging Face name, a model folder or one of the presets: {', '.join(PRESETS)}."


@dataclass(frozen=True)
class Checkpoint:
    name: str
    folder: Path
    revision: str | None
    paired: bool = False
    """It is an encoder, of which two copies are to make an encoder-decoder."""


def fetch(name: str, remedy: str = REMEDY) -> Checkpoint:
    """Download a preset or a named model, unless it is on this machine already."""
    name, paired = resolve(name)
    folder = Path(name).expanduser()
    if (folder / "config.json").is_file():
        return Checkpoint(folder.resolve().name, folder, None, paired)
    cause = "it has no weights"
    for cached in (True, False):
        for weights in _WEIGHTS:
            try:
                folder = Path(
                    snapshot_download(
                        name, allow_patterns=[*_SMALL_FILES, weights], ignore_patterns="*/*", local_files_only=cached
                    )
                )
            except Exception as error:  # The client raises its own errors, its HTTP library's and the system's.
                cause = _cause(error)
                break
            if _is_whole(folder, weights):
                return Checkpoint(name, folder, folder.name, paired)
    raise LaliaError(f"Cannot get the model {name!r}: {cause}. {remedy}")


def tokenizer_file(name: str) -> str | None:
    """A model's tokenizer without its weights, or None if it cannot be had."""
    if isinstance(cached := try_to_load_from_cache(name, "tokenizer.json"), str):
        return cached
    try:
        # Without a network, a download retries for half a minute. This fails at once.
        get_hf_file_metadata(hf_hub_url(name, "tokenizer.json"), timeout=3)
        return str(hf_hub_download(name, "tokenizer.json"))
    except Exception:  # As in `fetch`.
        return None


def _cause(error: Exception) -> str:
    if "No space" in str(error):
        return "no space is left on the disk"
    if isinstance(error, PermissionError | ArithmeticError):
        return f"the download failed ({error}); check the HF_ variables of the environment"
    return "not found, or no network"


def _is_whole(folder: Path, weights: str) -> bool:
    """An interrupted download leaves some of the files in the cache."""
    shards = [path.stem for path in folder.glob(weights)]
    expected = int(shards[0].rpartition("-of-")[2]) if shards and "-of-" in shards[0] else 1
    tokenizer = any(any(folder.glob(pattern)) for pattern in ("tokenizer.json", "*.model", "vocab.*"))
    return len(shards) >= expected and tokenizer and (folder / "config.json").is_file()
