"""A folder of images as a table of their paths, and paths from one folder to another."""

import os
import re
from pathlib import Path

import polars as pl

from nextlabel.errors import NextlabelError
from nextlabel.io.table import ReadOptions, Table
from nextlabel.notes import counted

IMAGE_NAME = r"(?i)\.(png|jpe?g|gif|bmp|tiff?|webp)\s*$"
IMAGE, FOLDER = "image", "folder"


def read_folder(path: Path, options: ReadOptions) -> Table:
    """`image` is each one's path within the folder, and `folder` its subfolder, often its class."""
    found = sorted(file.relative_to(path) for file in path.rglob("*") if file.is_file())
    visible = [file for file in found if not any(part.startswith(".") for part in file.parts)]
    images = [file for file in visible if re.search(IMAGE_NAME, file.name)]
    if not images:
        raise NextlabelError("it is a folder with no PNG, JPEG, GIF, BMP, TIFF or WebP images.")
    columns: dict[str, list[str | None]] = {IMAGE: [file.as_posix() for file in images]}
    if any(len(file.parts) > 1 for file in images):
        columns[FOLDER] = [file.parts[0] if len(file.parts) > 1 else None for file in images]
    others = len(visible) - len(images)
    remarks = ["images"] + [f"ignored {counted(others, 'other file')}"] * bool(others)
    return Table(pl.DataFrame(columns), range(1, len(images) + 1), remarks)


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
