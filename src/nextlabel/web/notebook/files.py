"""The page's own files, ready to be loaded from memory."""

import posixpath
import re
from functools import partial
from pathlib import Path

from nextlabel.web.app import STATIC, static_folder

PREFIX = "nextlabel/"
RELATIVE = re.compile(r"""(\bfrom |\bimport[ (]|\bimport\.meta\.resolve\()(["`])(\.\.?/[^"`]+)""")


def page_files(task: str) -> dict[str, str]:
    """By their names in an import map. A module with no address has no relative imports."""
    folders = {"": STATIC, f"tasks/{task}/": static_folder(task)}
    return {
        PREFIX + within + path.name: _text_of(path, within)
        for within, folder in folders.items()
        for path in folder.glob("*.*")
    }


def _text_of(path: Path, within: str) -> str:
    text = path.read_text("utf-8")
    return RELATIVE.sub(partial(_by_name, within), text) if path.suffix == ".js" else text


def _by_name(within: str, found: re.Match[str]) -> str:
    return found[1] + found[2] + PREFIX + posixpath.normpath(within + found[3])
