"""The page's secret. The project keeps it, so that links and open tabs outlast a restart."""

import secrets
from contextlib import suppress
from pathlib import Path

from nextlabel.io.atomic import atomically
from nextlabel.notes import note

FILE_NAME = "invitation"
OWNER_ONLY, OTHERS = 0o600, 0o077


def token_of(project: Path) -> str:
    """The token that the project has kept secret, or else a new one."""
    path = project / FILE_NAME
    with suppress(OSError, UnicodeError):  # there is none, it is another user's, or it is damaged
        mode = path.stat().st_mode
        path.chmod(OWNER_ONLY)
        # The modes are compared because some file systems show every file as open to all.
        if (mode ^ path.stat().st_mode) & OTHERS:
            note(f"Others could read {path}, so the token is new. Earlier links no longer work.")
            path.unlink()
        elif token := path.read_text("ascii").strip():
            return token
    return secrets.token_urlsafe(24)


def keep_token(project: Path, token: str) -> None:
    if token_of(project) == token:
        return
    (path := project / FILE_NAME).unlink(missing_ok=True)  # or its mode would be kept
    with atomically(path) as draft:
        draft.touch(OWNER_ONLY)
        draft.write_text(token, "ascii")
