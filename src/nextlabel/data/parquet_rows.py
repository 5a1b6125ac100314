"""Parquet files as rows, read in place a slice at a time."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import polars as pl

from nextlabel.data.containers import Rows, Where, compact, concatenate
from nextlabel.data.lazy import LazyRows
from nextlabel.data.parallel import cores, has_workers, run_jobs
from nextlabel.errors import NextlabelError, quoted
from nextlabel.io.cells import holds_vectors, join_frames
from nextlabel.io.nested import fields_of, starts_of
from nextlabel.io.parquet import reading_parquet, scan_parquet

SLICE_CELLS, LONG_READ_SLICES = 2**23, 4
SAMPLE_ROWS = 1000


@dataclass(frozen=True)
class ParquetFile:
    path: Path
    rows: int
    stamp: tuple[int, ...]
    """What the file system says of it, which differs once it has been written to."""
    keys: tuple[tuple[str, str], ...] = ()
    """Columns that its folders spell out, as in year=2024/."""

    @classmethod
    def at(cls, path: Path, root: Path | None = None) -> "ParquetFile":
        folders = path.relative_to(root).parts[:-1] if root else ()
        keys = [re.fullmatch(r"([^=]+)=(.*)", folder) for folder in folders]
        with reading_parquet(path):
            stamp, rows = stamp_of(path), scan_parquet(path).select(pl.len()).collect().item()
        return cls(path.absolute(), rows, stamp, tuple((k[1], unquote(k[2])) for k in keys if k))

    def scan(self) -> pl.LazyFrame:
        return scan_parquet(self.path).with_columns(pl.lit(v).alias(name) for name, v in self.keys)

    def collect(self, query: pl.LazyFrame) -> pl.DataFrame:
        with reading_parquet(self.path):
            try:
                return query.collect()
            finally:
                if stamp_of(self.path) != self.stamp:
                    raise NextlabelError(f"{self.path} has changed since its rows were numbered.")


def stamp_of(path: Path) -> tuple[int, ...]:
    """It differs once the file is written to. On Windows, `st_ctime` is only when it was made."""
    found = path.stat()
    return found.st_size, found.st_mtime_ns, found.st_ctime_ns


def parquet_paths(folder: Path) -> list[Path]:
    """In the order of their names, with part-2 before part-10. Writers' own files start with _ or ."""

    def in_order(path: Path) -> list[str | int]:
        pieces = re.split(r"([0-9]+)", path.as_posix())
        return [int(piece) if at % 2 else piece for at, piece in enumerate(pieces)]

    found = (path.relative_to(folder) for path in folder.rglob("*.[pP][aA][rR][qQ][uU][eE][tT]"))
    visible = [path for path in found if not any(part[0] in "._" for part in path.parts)]
    return [folder / path for path in sorted(visible, key=in_order) if (folder / path).is_file()]


class ParquetRows(LazyRows):
    """Reads as Polars frames; with `as_matrix`, a lone column of vectors reads as an array."""

    def __init__(
        self,
        files: Sequence[ParquetFile],
        folder: Path | None = None,
        *,
        without: Sequence[str] = (),
        as_matrix: bool = False,
    ) -> None:
        self.files, self.folder, self.without, self.as_matrix = files, folder, without, as_matrix
        self.schema = {name: kind for name, kind in _schema(files).items() if name not in without}
        largest = max(files, key=lambda file: file.rows)
        sample = largest.collect(self._query(largest).head(SAMPLE_ROWS))
        self._width = _vector_width(sample) if as_matrix else None
        cells = int(sample.estimated_size() / max(4 * len(sample), 1))
        super().__init__([file.rows for file in files], self._shaped(sample.clear()), cells)

    @classmethod
    def at(cls, path: Path, *, as_matrix: bool = False) -> "ParquetRows":
        if not path.is_dir():
            return cls([ParquetFile.at(path)], as_matrix=as_matrix)
        if not (paths := parquet_paths(path)):
            raise NextlabelError(f"{path} holds no .parquet files.")
        files = [ParquetFile.at(one, path) for one in paths]
        return cls(files, path.absolute(), as_matrix=as_matrix)

    def drop(self, name: str) -> "ParquetRows":
        return ParquetRows(self.files, self.folder, without=[*self.without, name])

    def get_column(self, name: str) -> pl.Series:
        """Or a field, by its path."""
        if name not in self.schema:
            starts = [start for start, _ in starts_of(name, list(self.schema))]
            parts = (f.collect(self._query(f).select(map(_exactly, starts))) for f in self.files)
            return join_frames([fields_of(part, [name])[name].to_frame() for part in parts])[name]
        parts = (file.collect(self._query(file).select(_exactly(name))) for file in self.files)
        return pl.concat(parts)[name]

    def _query(self, file: ParquetFile) -> pl.LazyFrame:
        return file.scan().select(pl.col(_exactly(n)).cast(kind) for n, kind in self.schema.items())

    def _shaped(self, frame: pl.DataFrame) -> Rows:
        if self._width is None:
            return frame
        try:
            vectors = frame.to_series()
            return vectors.cast(pl.Array(vectors.dtype.inner, self._width)).to_numpy()  # type: ignore[attr-defined]
        except pl.exceptions.PolarsError:
            raise NextlabelError(f"Every vector must hold {self._width} numbers.") from None

    def read(self, part: int, where: np.ndarray) -> Rows:
        file, pieces = self.files[part], []
        slices = where // max(SLICE_CELLS // self.cells, 1)
        is_run = isinstance(compact(where), slice)
        for some in [where] if is_run else np.split(where, np.flatnonzero(np.diff(slices)) + 1):
            first, size = int(some[0]), int(some[-1] - some[0] + 1)
            rows = file.collect(self._query(file).slice(first, size))
            pieces.append(rows if size == len(some) else _compacted(rows[some - first]))
        return self._shaped(pl.concat(pieces, rechunk=len(pieces) > 1))

    def each(
        self, work: Callable[[int], Any], blocks: Sequence[Where], threaded: bool
    ) -> list[Any]:
        """Consecutive blocks share long reads, as each end of a read decodes a row group in vain."""
        runs = [block for block in blocks if isinstance(block, slice)]
        is_one_run = len(runs) == len(blocks) and all(a.stop == b.start for a, b in pairwise(runs))
        # Vectors are copied into an array, for which long reads cost too much memory.
        if has_workers() or self._width is not None or not is_one_run:
            return super().each(work, blocks, threaded)
        done: list[Any] = []
        held, read_to, stops = self.empty, runs[0].start, np.array([run.stop for run in runs])
        while len(done) < len(runs):
            stop = min(self._end_of_long_read(read_to), stops[-1])
            held, read_to = concatenate([held, self._gather(np.arange(read_to, stop))]), stop
            ready = range(len(done), stops.searchsorted(stop, "right"))
            with self.holding(np.arange(stop - len(held), stop), held):
                done += run_jobs(work, ready, threaded)
            left = stop - (stops[len(done) - 1] if done else runs[0].start)
            held = held[np.arange(len(held) - left, len(held))]  # a copy, which lets the rest go
        return done

    def _end_of_long_read(self, start: int) -> int:
        """At the end of a file, if one is within reach."""
        reach = start + max(max(LONG_READ_SLICES, cores()) * SLICE_CELLS // self.cells, 1)
        last_end = int(self.starts[self.starts.searchsorted(reach, "right") - 1])
        return last_end if last_end > start else reach


def _exactly(name: str) -> str:
    """Polars takes * and ^...$ for patterns."""
    return f"^{pl.escape_regex(name)}$" if name == "*" or name.startswith("^") else name


def _compacted(frame: pl.DataFrame) -> pl.DataFrame:
    """Picked texts are views, which would keep the whole slice that they came from in memory."""
    return pl.DataFrame.deserialize(frame.serialize()) if pl.String in frame.dtypes else frame


def _schema(files: Sequence[ParquetFile]) -> dict[str, pl.DataType]:
    schema: dict[str, pl.DataType] = {}
    for file in files:
        with reading_parquet(file.path):
            own = dict(file.scan().collect_schema())
        schema = schema or own
        for name in {*schema, *own}:
            kinds = {schema.get(name), own.get(name)} - {pl.Null()}
            if len(kinds) > 1 or None in kinds:
                raise NextlabelError(
                    f"{file.path} differs from the files before it in the column {quoted(name)}: "
                    f"{own.get(name, 'absent')} against {schema.get(name, 'absent')}."
                )
            schema[name] = kinds.pop() if kinds else schema[name]  # type: ignore[assignment]
    return schema


def _vector_width(sample: pl.DataFrame) -> int | None:
    if sample.width != 1 or not holds_vectors(sample.to_series()):
        return None
    return max((len(vector) for vector in sample.to_series().drop_nulls().head(1)), default=None)
