"""A model's files: in memory, written out, and opened again."""

import json
import os
import runpy
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import blake2b
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from nextlabel.errors import NextlabelError
from nextlabel.io.atomic import atomically
from nextlabel.runner.model import ABOUT, FORMAT, Model
from nextlabel.tasks.registry import task_class

Files = dict[str, bytes]
PROGRAM, README, REQUIREMENTS = "predict.py", "README.md", "requirements.txt"


def about_of(files: Files) -> dict[str, Any]:
    return json.loads(files[ABOUT])


def with_about(files: Files, /, **changes: Any) -> Files:
    about = (about_of(files) if ABOUT in files else {}) | changes
    return files | {ABOUT: json.dumps(about, allow_nan=False).encode()}


def requirements(about: dict[str, Any]) -> bytes:
    has_images = any(column["kind"] == "image" for column in about["columns"])
    lines = ["numpy>=2.1", "onnxruntime>=1.20"]
    lines += ["tokenizers>=0.22.1,<1"] * bool(about["encoder"] or "word" in about) + [
        "pillow>=11"
    ] * has_images
    return "".join(f"{line}\n" for line in lines).encode()


@contextmanager
def unpacked(files: Files) -> Iterator[Path]:
    with TemporaryDirectory(prefix="nextlabel-") as folder:
        _fill(Path(folder), files)
        yield Path(folder)


def _fill(folder: Path, files: Files) -> None:
    for name, content in files.items():
        (folder / name).write_bytes(content)


def as_shipped(files: Files) -> Model:
    """The model that these files' own `predict.py` runs. Only for files that were just made."""
    with unpacked(files) as folder:
        return runpy.run_path(str(folder / PROGRAM))["load"]()


def is_model_folder(path: Path) -> bool:
    return (path / ABOUT).is_file() and (path / PROGRAM).is_file()


def open_model(folder: Path) -> Model:
    """With nextlabel's own copy of the code: a folder's `predict.py` could hold anything."""
    if not is_model_folder(folder):
        raise NextlabelError(f"{folder} is not a folder that `nextlabel model` wrote.")
    try:
        about = json.loads((folder / ABOUT).read_text("utf-8"))
        if about["format"] != FORMAT:
            raise NextlabelError(
                f"Another version of nextlabel wrote {folder}. Run its own {PROGRAM} instead."
            )
        return task_class(about["task"]).lesson_class.runner(folder)
    except (NextlabelError, MemoryError):
        raise
    except Exception as error:  # ONNX Runtime and tokenizers raise nothing narrower
        raise NextlabelError(
            f"The model in {folder} is damaged ({error}). Write it again."
        ) from error


@contextmanager
def saying_what_stays(folder: Path) -> Iterator[None]:
    """If no model is written, an earlier one must not be taken for it."""
    try:
        yield
    except NextlabelError as error:
        if is_model_folder(folder):
            about = json.loads((folder / ABOUT).read_bytes())
            promise = f"a precision of {about['precision']:g}" if about["precision"] else "nothing"
            stays = (
                f"{folder} still holds the model of {about['written']}, which promises {promise}."
            )
            error.args = (f"{error} {stays}",)
        raise


def check_target(folder: Path) -> None:
    """Only an empty folder is written over, or a model in which nothing was added or edited."""
    if (target := folder.resolve()) == Path.cwd() or os.path.ismount(target):
        raise NextlabelError(
            f"A model takes the place of its whole folder, and {target} is in use. "
            f"Name a folder inside it, such as {folder / 'model'}."
        )
    if file := next((parent for parent in folder.parents if parent.is_file()), None):
        raise NextlabelError(f"Cannot write {folder}: {file} is a file.")
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return
    try:
        about = json.loads((folder / ABOUT).read_bytes())
        own = {*about["files"], "__pycache__"}
    except (OSError, ValueError, LookupError, TypeError):
        own = set()
    if not own or {path.name for path in folder.iterdir()} - own:
        raise NextlabelError(
            f"{folder} holds something other than a model, and is left as it is. Choose another name."
        )
    for path in folder.iterdir():
        if (written := about.get("checksums", {}).get(path.name)) and written != _checksum(
            path.read_bytes()
        ):
            raise NextlabelError(
                f"{path} has been edited, so {folder} is left as it is. "
                "Move that file away, or choose another name."
            )


def _checksum(text: bytes) -> str:
    """Git may have changed the ends of its lines."""
    return blake2b(text.replace(b"\r\n", b"\n"), digest_size=16).hexdigest()


def write_folder(folder: Path, files: Files) -> None:
    check_target(folder)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with atomically(folder) as draft:
        draft.mkdir()
        checksums = {name: _checksum(files[name]) for name in (PROGRAM, README, REQUIREMENTS)}
        _fill(draft, with_about(files, files=sorted(files), checksums=checksums))
        if folder.exists():
            shutil.copymode(folder, draft)  # it may be private
        for old in [*folder.iterdir()] if folder.exists() else ():
            shutil.rmtree(old) if old.is_dir() else old.unlink()
