"""Parquet files that a project reads in place, and proof that they are still the same."""

import json
from pathlib import Path

from nextlabel.data.parallel import in_threads
from nextlabel.data.parquet_rows import ParquetFile, ParquetRows
from nextlabel.errors import NextlabelError
from nextlabel.features.cache import checksum_of, digest, leave_mark
from nextlabel.io.folder import path_from
from nextlabel.notes import progress

SHOWN_FROM_BYTES = 2**30
ADVICE = (
    "Labels go by a row's place in these files, so put it back as it was. "
    "No label is lost: `nextlabel export --labels-only` needs no rows."
)


def _checksums(files: list[ParquetFile]) -> list[str]:
    def checksum(file: ParquetFile) -> str:
        found = checksum_of(file.path)
        advance(file.stamp[0])
        return found

    size = sum(file.stamp[0] for file in files)
    with progress("Checking the source files", size, shown=size > SHOWN_FROM_BYTES) as advance:
        return in_threads(checksum, files)


def _mark(project: Path, file: ParquetFile, checksum: str) -> Path:
    """It is there once a file that the system still describes in this way has passed."""
    return project / "cache" / "checked" / digest(str(file.path), file.stamp, checksum)


def describe_source(rows: ParquetRows, project: Path) -> str:
    assert rows.folder is not None
    checksums = dict(zip(rows.files, _checksums(list(rows.files)), strict=True))
    for file, checksum in checksums.items():
        leave_mark(_mark(project, file, checksum))
    return json.dumps(
        {
            "places": [path_from(project, rows.folder), str(rows.folder)],
            "files": {f.path.relative_to(rows.folder).as_posix(): c for f, c in checksums.items()},
            "without": rows.without,
            "as_matrix": rows.as_matrix,
        },
        indent=1,
    )


def open_source(description: str, project: Path) -> ParquetRows:
    """The folder may have moved with the project, or stayed where it was."""
    source = json.loads(description)
    places = [(project / place).resolve() for place in source["places"]]
    folder = next(filter(Path.is_dir, places), places[0])
    try:
        files = {
            ParquetFile.at(folder / name, folder): sha for name, sha in source["files"].items()
        }
        unchecked = [file for file, sha in files.items() if not _mark(project, file, sha).exists()]
        for file, checksum in zip(unchecked, _checksums(unchecked), strict=True):
            if checksum != files[file]:
                raise NextlabelError(f"{file.path} has changed since the project was made.")
            leave_mark(_mark(project, file, checksum))
    except NextlabelError as error:
        raise NextlabelError(f"{error} {ADVICE}") from None
    return ParquetRows(
        list(files), folder, without=source["without"], as_matrix=source["as_matrix"]
    )
