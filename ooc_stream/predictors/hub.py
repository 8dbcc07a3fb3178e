"""Finds a model's files: in a folder, in Hugging Face's cache or, only if the cache lacks them, on its hub.

So a model that has run once starts with no network, and its weights do not change by themselves. Whatever
asks the hub has a time limit, since its client would try for many minutes, or for ever.
"""

import re
import sys
import threading
from collections.abc import Callable, Collection, Iterable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from hashlib import file_digest, sha256
from pathlib import Path
from typing import NamedTuple, TypeVar

import orjson

from ooc_stream.errors import SetupError
from ooc_stream.logs import get_logger

T = TypeVar("T")

CARD = "README.md"

_SLOWEST_BYTES_A_SECOND = 500_000
_INSTALLED = Path(sys.prefix, "share", "huggingface")
"""A second cache, which is only read. The image keeps the built-in model's public encoder there."""
_VOCABULARY = re.compile(r"tokenizer\.json|vocab\.(?:txt|json)|[^/]+\.(?:model|spm)")
_SETTINGS = re.compile(
    r"(?:(?:tokenizer_|generation_)?config|special_tokens_map|added_tokens)\.json|merges\.txt|bpe\.codes"
    r"|chat_template\.jinja|(?:model\.safetensors|pytorch_model\.bin)\.index\.json"
)

log = get_logger()


class Files(NamedTuple):
    folder: Path
    weights: list[Path]

    def digest(self) -> str:
        """Of all that bears on the model's answers."""
        return digest([*(self.folder / name for name in _descriptions(_listing(self.folder))), *self.weights])


Choose = Callable[[Path, Collection[str]], list[str]]
"""Given the folder with a model's small files and the names of all that are to be had, names the weights to run."""


def parted(name: str) -> tuple[str, str | None]:
    """`owner/model@revision` as its two parts."""
    repo, _, revision = name.partition("@")
    return (name, None) if Path(name).expanduser().is_dir() else (repo, revision or None)


def cached(repo: str, file: str, revision: str | None = None) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    held = (try_to_load_from_cache(repo, file, folder, revision) for folder in (None, _INSTALLED))
    return next((Path(found) for found in held if isinstance(found, str)), None)


def fetch(repo: str, file: str, revision: str | None = None) -> Path:
    """One file of a model on the hub. Raises `SetupError`."""
    import huggingface_hub as hub
    from huggingface_hub import constants, errors

    def size() -> int:
        """Unlike a download, this tries once. If the hub answers with an error, the download deals with that."""
        with suppress(errors.HfHubHTTPError):
            return hub.get_hf_file_metadata(hub.hf_hub_url(repo, file, revision=revision)).size or 0
        return 0

    with suppress(ValueError, OSError):  # A malformed name or an unreadable cache fails again below, with advice.
        if held := cached(repo, file, revision):
            return held
    seconds = _ask(repo, size, constants.HF_HUB_ETAG_TIMEOUT) / _SLOWEST_BYTES_A_SECOND
    log.info("downloading", model=repo, file=file)
    download = partial(hub.hf_hub_download, repo, file, revision=revision)
    return Path(_ask(repo, download, seconds + 6 * constants.HF_HUB_DOWNLOAD_TIMEOUT))


def gather(name: str, choose: Choose) -> Files:
    """The files of a folder, or of `owner/model` or `owner/model@revision`. There may be no weights to choose."""
    if (folder := Path(name).expanduser()).is_dir():
        return Files(folder, [folder / file for file in choose(folder, _listing(folder))])
    from huggingface_hub import constants, list_repo_files

    repo, revision = parted(name)
    folder = fetch(repo, "config.json", revision).parent
    held = _listing(folder)
    # The weights are fetched last, so a download that was cut off does not pass for a whole one.
    if not (any(map(_VOCABULARY.fullmatch, held)) and (chosen := choose(folder, held))):
        commit = folder.name
        offered = _ask(repo, partial(list_repo_files, repo, revision=commit), constants.HF_HUB_ETAG_TIMEOUT)
        for file in {*_descriptions(offered), CARD}.intersection(offered):
            fetch(repo, file, commit)
        for file in reversed(chosen := choose(folder, offered)):
            fetch(repo, file, commit)
    return Files(folder, [folder / file for file in chosen])


def checkpoint(folder: Path, names: Collection[str], whole: str = "model.safetensors") -> list[str]:
    """That file, or else all the shards that its index names, or else nothing."""
    if whole in names:
        return [whole]
    with suppress(FileNotFoundError):
        shards = sorted(set(orjson.loads((folder / f"{whole}.index.json").read_bytes())["weight_map"].values()))
        return shards if set(shards).issubset(names) else []
    return []


def torch_checkpoint(folder: Path, names: Collection[str]) -> list[str]:
    """The files that transformers loads."""
    return checkpoint(folder, names) or checkpoint(folder, names, "pytorch_model.bin")


def digest(files: Iterable[Path]) -> str:
    """Of their content, so that a copy in a folder has the digest of the model on the hub."""
    return sha256("".join(sorted(map(_sha256, files))).encode()).hexdigest()[:12]


def _sha256(file: Path) -> str:
    # The cache keeps a large file under its hash, which spares reading gigabytes.
    if (stored := file.resolve()).parent.name == "blobs" and re.fullmatch("[0-9a-f]{64}", stored.name):
        return stored.name
    with file.open("rb") as content:
        return file_digest(content, "sha256").hexdigest()


def _listing(folder: Path) -> list[str]:
    files = (*folder.glob("*"), *folder.glob("onnx/*"))
    return sorted(file.relative_to(folder).as_posix() for file in files if file.is_file())


def _descriptions(names: Iterable[str]) -> list[str]:
    return [name for name in names if _VOCABULARY.fullmatch(name) or _SETTINGS.fullmatch(name)]


def _ask(repo: str, question: Callable[[], T], seconds: float) -> T:
    """A download that has run out of time goes on in its thread, so a later try may find the file."""
    from huggingface_hub import constants, errors, logging

    def work() -> None:
        try:
            answer.set_result(question())
        except Exception as error:
            answer.set_exception(error)

    logging.set_verbosity_error()
    answer: Future[T] = Future()
    threading.Thread(target=work, name="hub", daemon=True).start()
    try:
        return answer.result(seconds)
    except errors.RevisionNotFoundError:
        raise SetupError(f"{repo!r} has no such revision; after the @, give a commit's whole hash or a tag") from None
    # The library passes on the errors of whichever HTTP client its release uses.
    except Exception as error:
        raise SetupError(
            f"cannot get the model {repo!r} ({type(error).__name__}), which is not in {constants.HF_HUB_CACHE}; "
            "check its spelling, the network, the room on the disk and, for a private one, HF_TOKEN; with no network, "
            "run it once on another machine and copy that one's HF_HOME"
        ) from None
