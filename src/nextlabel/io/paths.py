"""Paths that are stored, and so must hold on any system."""

import os
from pathlib import Path


def path_from(start: Path, target: Path) -> str:
    """Relative, so that both can move together; absolute if they are on two Windows drives."""
    try:
        return Path(os.path.relpath(target, start)).as_posix()
    except ValueError:
        return target.absolute().as_posix()
