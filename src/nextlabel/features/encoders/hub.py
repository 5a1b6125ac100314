"""Get an encoder's files. Every request to the Hugging Face Hub is made here, and is announced."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import huggingface_hub as hf  # which loads its parts only when they are used

from nextlabel.errors import NextlabelError
from nextlabel.features.cache import checksum_of, digest, leave_mark
from nextlabel.features.encoders.encoder import MEGABYTES, TOKENIZER, Encoder
from nextlabel.notes import announce


class Unusable(NextlabelError):
    """Why an encoder cannot be used. Whoever catches it says which encoder, and what follows."""


class NotDownloaded(Unusable):
    pass


@contextmanager
def needed(encoder: Encoder) -> Iterator[None]:
    """For an encoder that a model or project has recorded, which nothing else can stand in for."""
    try:
        yield
    except Unusable as cause:
        raise NextlabelError(
            f"The encoder {encoder.name} is needed, because the model learns from its embeddings. "
            f"{cause} A project made from a file can change to another with "
            "`nextlabel columns PROJECT --encoder NAME`, where NAME may be `small` or `none`."
        ) from cause


@contextmanager
def reading(folder: Path) -> Iterator[None]:
    try:
        yield
    except (Unusable, MemoryError):
        raise
    except Exception as error:  # ONNX Runtime and tokenizers raise nothing narrower
        raise Unusable(f"Its files in {folder} cannot be loaded ({_cause(error)}).") from error


def _cause(error: Exception) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())[:300].rstrip('.')}"


def folder_of(encoder: Encoder) -> Path:
    """The folder that holds an encoder's files. Nothing is requested if they are there already."""
    if encoder.revision is None:
        folder = Path(encoder.name)
        if gone := [name for name in encoder.files if not (folder / name).is_file()]:
            raise Unusable(f"There is no {folder / gone[0]}.")
        if encoder.checksum and encoder.checksum != checksum_of_all(folder, encoder.files):
            raise Unusable("Its files have changed since it was chosen.")
        return folder
    if cached := cached_folder(encoder.name, encoder.revision, encoder.files):
        return cached
    announce_download(encoder.name)
    return download(encoder.name, encoder.revision, encoder.files)


def checksum_of_all(folder: Path, files: Iterable[str]) -> str:
    return digest(*(checksum_of(folder / name) for name in files))


def files_in(folder: Path) -> list[str]:
    paths = [*folder.glob("*"), *folder.glob("*/*")]
    return sorted(path.relative_to(folder).as_posix() for path in paths if path.is_file())


def require_model_name(name: str) -> None:
    from huggingface_hub.utils import validate_repo_id  # type: ignore[attr-defined]

    with suppress(ValueError):
        return validate_repo_id(name)
    raise Unusable("It is neither a folder nor the name of a model on huggingface.co.")


def cached_folder(name: str, revision: str, files: Iterable[str] = (TOKENIZER,)) -> Path | None:
    folder = None
    for file in files:
        if not isinstance(path := hf.try_to_load_from_cache(name, file, revision=revision), str):
            return None
        folder = _root(path, file)
    return folder


def _root(path: str, file: str) -> Path:
    return Path(path).parents[file.count("/")]


def cache_knows(name: str, file: str) -> bool:
    """Whether the cache holds a model's file, or a mark that the model has no such file."""
    return hf.try_to_load_from_cache(name, file) is not None


def mark_absent(folder: Path, file: str) -> None:
    """The mark is part of the documented layout of the Hub's cache."""
    leave_mark(folder.parents[1] / ".no_exist" / folder.name / file)


def announce_download(name: str) -> None:
    size = f" ({MEGABYTES[name]} MB)" if name in MEGABYTES else ""
    announce(f"Downloading the encoder {name}{size} from huggingface.co, once.")


def files_on_hub(name: str) -> list[str]:
    from huggingface_hub import constants

    with _requesting():
        found = hf.model_info(name, timeout=constants.HF_HUB_DOWNLOAD_TIMEOUT)
    return sorted(file.rfilename for file in found.siblings or ())


def download(name: str, revision: str, files: Iterable[str]) -> Path:
    with _requesting():
        found = [_root(hf.hf_hub_download(name, file, revision=revision), file) for file in files]
    return found[-1]


@contextmanager
def _requesting() -> Iterator[None]:
    from huggingface_hub import constants

    # The client has missed nextlabel's environment variable if the program imported it first.
    constants.HF_HUB_DISABLE_TELEMETRY = True
    try:
        yield
    except Exception as error:  # the client passes on its HTTP library's own errors
        raise NotDownloaded(f"It could not be downloaded ({_cause(error)}).") from error
