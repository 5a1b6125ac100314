"""Keep nextlabel's own objects in the cache, as JSON and arrays in one file with a checksum.

Unlike a pickle, such a file holds no instructions. Reading it only sets the attributes of the
classes below, and names no functions but those of the models.
"""

import json
import mmap
import secrets
import struct
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial, reduce
from importlib import import_module
from math import prod
from pathlib import Path
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from nextlabel.features.cache import remove

MODELS = ("nextlabel.models.", "nextlabel.tasks.", "nextlabel.features.features")
"""Where the functions that a file names may be."""
CLASSES = (*MODELS, "nextlabel.features.", "nextlabel.data.", "scipy.sparse.", "sklearn.tree.")
TREE = "sklearn.tree._tree"
COLLECTIONS = {kind.__name__: kind for kind in (tuple, set, frozenset)}
LEAD = struct.Struct("<QQ")
"""The checksum of all that follows, and the length of the JSON."""
ALIGNMENT = 64


class NotArchivable(TypeError):
    """Something is neither data nor one of the known classes."""


def save_object(path: Path, value: Any, shared: Mapping[str, Any] = {}) -> bool:
    """Whether it was written. What is `shared` is only named, and must be given again to load it.

    A path stands for one value. So a file whose arrays are of the same shapes is left as it is.
    """
    writer = _Writer(shared)
    header = json.dumps([writer.add(value), writer.nodes]).encode()
    with suppress(OSError), path.open("rb") as old:
        if old.read(LEAD.size + len(header))[LEAD.size :] == header:
            return True
    pieces: list[Any] = [header + bytes(-(LEAD.size + len(header)) % ALIGNMENT), *writer.pieces]
    checksum = reduce(lambda so_far, piece: zlib.crc32(piece, so_far), pieces, 0)
    draft = path.with_name(f".{secrets.token_hex(6)}.draft")
    try:  # with no wait for the disk: after a power cut, the checksum tells
        path.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("wb") as file:
            file.writelines([LEAD.pack(checksum, len(header)), *pieces])
        draft.replace(path)
    except OSError:  # the disk is full, or may not be written to
        return False
    finally:
        remove(draft)
    return True


def load_object(path: Path, shared: Mapping[str, Any] = {}, *, check: bool = True) -> Any:
    """None if the file is missing, or else damaged and now removed. Its arrays are mapped."""
    try:
        with path.open("rb") as file:
            content = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
        checksum, size = LEAD.unpack_from(content)
        if not check or zlib.crc32(content[LEAD.size :]) == checksum:
            root, nodes = json.loads(bytes(content[LEAD.size : (end := LEAD.size + size)]))
            return _Reader(nodes, content[end + -end % ALIGNMENT :], shared).get(root)
        content.release()  # Windows removes no file that is mapped
    except OSError:
        return None
    except (ValueError, TypeError, LookupError, AttributeError, ImportError, struct.error):
        pass
    remove(path)
    return None


def _name_of(thing: Any) -> str:
    _named(name := f"{thing.__module__}:{thing.__qualname__}")
    return name


def _named(name: str) -> Any:
    module, _, inner = name.partition(":")
    if module.startswith(CLASSES) and "<" not in inner:
        found = reduce(getattr, inner.split("."), import_module(module))
        is_known = isinstance(found, type) or module.startswith(MODELS)
        if is_known and found.__module__ == module:
            return found
    raise NotArchivable(name)


class _Writer:
    """Each object becomes a node, and is referred to by a list that holds the node's number."""

    def __init__(self, shared: Mapping[str, Any]) -> None:
        self.nodes, self.pieces, self.size = list[Any](), list[Any](), 0
        self._shared = {id(value): name for name, value in shared.items()}
        self._seen: dict[int, tuple[int, Any]] = {}  # held, so that no other object gets its id

    def add(self, value: Any) -> Any:
        if value is None or type(value) in (bool, int, float, str):
            return value
        if id(value) not in self._seen:
            self._seen[id(value)] = (at := len(self.nodes)), value
            self.nodes.append(None)
            self.nodes[at] = self._node(value)
        return [self._seen[id(value)][0]]

    def _all(self, values: Any) -> list[Any]:
        return list(map(self.add, values))

    def _node(self, value: Any) -> list[Any]:
        kind = type(value)
        if id(value) in self._shared:
            return ["shared", self._shared[id(value)]]
        if isinstance(value, np.ndarray | np.generic):
            return self._array(value)
        if kind in (list, *COLLECTIONS.values()):
            return [kind.__name__, *self._all(value)]
        if kind is dict:
            return ["dict", self._all(value), self._all(value.values())]
        if kind is bytes:
            return ["bytes", value.hex()]
        if kind is slice:
            return ["slice", *self._all((value.start, value.stop, value.step))]
        if kind is partial:
            return ["partial", *self._all((value.func, value.args, value.keywords))]
        if kind is MethodType:
            return ["method", self.add(value.__self__), value.__name__]
        if kind is FunctionType or isinstance(value, type):
            return ["name", _name_of(value)]
        if kind is np.random.Generator:
            return ["generator", self.add(value.bit_generator.state)]
        if kind.__module__ == TREE:
            return ["tree", *self._all(value.__reduce__()[1:])]
        if isinstance(value, tuple):
            return ["named tuple", _name_of(kind), *self._all(value)]
        return ["object", _name_of(kind), self.add(value.__getstate__() or {})]

    def _array(self, value: Any) -> list[Any]:
        if isinstance(value, np.ma.MaskedArray):
            raise NotArchivable("a masked array")
        if value.dtype.kind == "O":
            return ["objects", value.shape, self._all(value.flat)]
        if value.dtype.hasobject:
            raise NotArchivable(str(value.dtype))
        # The order of the cells decides the last digits of a product.
        order: Any = "F" if value.flags.f_contiguous and not value.flags.c_contiguous else "C"
        cells, start = np.ravel(value, order).view(np.uint8), self.size
        self.pieces += [cells, bytes(-len(cells) % ALIGNMENT)]
        self.size += len(cells) + len(self.pieces[-1])
        kind = "scalar" if isinstance(value, np.generic) else "array"
        return [
            kind,
            self.add(np.lib.format.dtype_to_descr(value.dtype)),
            value.shape,
            order,
            start,
        ]


class _Reader:
    def __init__(self, nodes: list[Any], cells: memoryview, shared: Mapping[str, Any]) -> None:
        self._nodes, self._cells, self._shared = nodes, cells, shared
        self._made: dict[int, Any] = {}

    def get(self, written: Any) -> Any:
        if not isinstance(written, list):
            return written
        if (at := written[0]) not in self._made:
            self._made[at] = self._make(partial(self._made.setdefault, at), *self._nodes[at])
        return self._made[at]

    def _all(self, written: Any) -> list[Any]:
        return list(map(self.get, written))

    def _make(self, begin: Callable[[Any], Any], kind: str, *parts: Any) -> Any:
        """`begin` takes an object that is still empty, since its own parts may refer to it."""
        match kind:
            case "object":
                made = begin(object.__new__(_named(parts[0])))
                vars(made).update(self.get(parts[1]))
            case "list":
                (made := begin([])).extend(self._all(parts))
            case "dict":
                (made := begin({})).update(zip(*map(self._all, parts), strict=True))
            case "objects":
                made = np.fromiter(self._all(parts[1]), object).reshape(parts[0])
            case "array" | "scalar":
                made = self._array(*parts)
                made = made[()] if kind == "scalar" else made
            case "shared":
                made = self._shared[parts[0]]
            case "bytes":
                made = bytes.fromhex(parts[0])
            case "slice":
                made = slice(*self._all(parts))
            case "partial":
                function, arguments, keywords = self._all(parts)
                made = partial(function, *arguments, **keywords)
            case "method":
                owner = self.get(parts[0])
                made = MethodType(_named(_name_of(getattr(type(owner), parts[1]))), owner)
            case "name":
                made = _named(parts[0])
            case "generator":
                (made := np.random.default_rng(0)).bit_generator.state = self.get(parts[0])
            case "tree":
                arguments, state = self._all(parts)
                (made := _named(f"{TREE}:Tree")(*arguments)).__setstate__(state)
            case "named tuple":
                made = tuple.__new__(_named(parts[0]), self._all(parts[1:]))
            case _:
                made = COLLECTIONS[kind](self._all(parts))
        return made

    def _array(self, form: Any, shape: list[int], order: Any, start: int) -> np.ndarray:
        dtype = np.lib.format.descr_to_dtype(self.get(form))
        return np.frombuffer(self._cells, dtype, prod(shape), start).reshape(shape, order=order)
