"""A folder of images or of texts as a table, and paths from one folder to another."""

import os
import re
from pathlib import Path

import polars as pl

from nextlabel.errors import NextlabelError
from nextlabel.io.layout import Layout
from nextlabel.io.references import are_references
from nextlabel.io.table import ReadOptions, Table
from nextlabel.io.text import decode
from nextlabel.notes import counted

IMAGE_NAME = r"(?i)\.(png|jpe?g|gif|bmp|tiff?|webp)\s*$"
TEXT_NAME = re.compile(r"(?i).*\.(txt|text|md|markdown|rst|eml)|[^.]+|\d+\.[\da-f]*")
"""Collections of mail and news name their files by numbers alone."""
IMAGE, FOLDER, FILE, TEXT = "image", "folder", "file", "text"


def read_folder(path: Path, options: ReadOptions) -> Table:
    """A row for each image or text. `folder` is its subfolder, which is often its class."""
    found = sorted(file.relative_to(path) for file in path.rglob("*") if file.is_file())
    visible = [file for file in found if not any(map(_is_hidden, file.parts))]
    images = [file for file in visible if re.search(IMAGE_NAME, file.name)]
    texts = [file for file in visible if TEXT_NAME.fullmatch(file.name) and not _is_about(file)]
    if not images and not texts:
        raise NextlabelError(
            "it is a folder with no PNG, JPEG, GIF, BMP, TIFF or WebP images, and no .txt or .md "
            "texts. Give one file, and then `add` the others."
        )
    are_texts = len(texts) > 2 * len(images)  # an image may come with a text file or two
    files = texts if are_texts else images
    columns: dict[str, list[str | None]] = {
        FILE if are_texts else IMAGE: [f.as_posix() for f in files]
    }
    if any(len(file.parts) > 1 for file in files):
        columns[FOLDER] = [file.parts[0] if len(file.parts) > 1 else None for file in files]
    layout = Layout(use=[TEXT], withheld=list(columns)) if are_texts else Layout(use=[IMAGE])
    if are_texts:
        columns[TEXT] = [_text_of(path, file, options) for file in files]
    others = len(visible) - len(files)
    remarks = ["text files" if are_texts else "images"]
    remarks += [f"ignored {counted(others, 'other file')}"] * bool(others)
    frame = pl.DataFrame(columns, dict.fromkeys(columns, pl.String))
    return Table(frame, range(1, len(files) + 1), remarks, layout)


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX" or name.endswith(".nextlabel")


def _is_about(file: Path) -> bool:
    """Whether it describes the folder, and is none of its texts."""
    return len(file.parts) == 1 and file.stem.lower() in ("readme", "license", "licence")


def _text_of(folder: Path, file: Path, options: ReadOptions) -> str:
    try:
        text = decode(folder / file, options.encoding)[0] if (folder / file).stat().st_size else ""
    except NextlabelError as error:
        raise NextlabelError(f"in {file}, {error}") from None
    if are_references(text[:10_000].splitlines()):
        raise NextlabelError(f"{file} holds references. Give one such file, and `add` the others.")
    return text


def root_of(path: Path) -> Path:
    """Where the relative image paths in a file, or from a folder, start."""
    return (path if path.is_dir() else path.parent).resolve()


def rebased(paths: pl.Series, start: Path, new_start: Path) -> pl.Series:
    """The same files, by paths from another folder."""
    if paths.dtype != pl.String or start == new_start:
        return paths
    moved = [cell and path_from(new_start, start / cell.strip()) for cell in paths]
    return pl.Series(paths.name, moved, pl.String)


def path_from(start: Path, target: Path) -> str:
    """To be stored: relative, so that both can move together, unless on two Windows drives."""
    try:
        return Path(os.path.relpath(target, start)).as_posix()
    except ValueError:
        return target.absolute().as_posix()
