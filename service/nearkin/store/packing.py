"""Turns a stage's tasks, arguments and results into bytes, and back, without pickle.

A value becomes a small *tree* in MessagePack, in which all but plain values are lists that begin with their kind. Its
large arrays are *leaves*, which are stored apart. So a `Deferred` value passes through the driver as a reference.
"""

import dataclasses
from collections.abc import Callable, Sequence
from enum import Enum
from functools import partial
from importlib import import_module
from typing import Any
from weakref import WeakKeyDictionary

import msgspec
import numpy as np
import pyarrow as pa
from numpy.lib.format import descr_to_dtype, dtype_to_descr
from pydantic import BaseModel

from nearkin.documents.partitions import ResultPartition
from nearkin.documents.table import Documents
from nearkin.engine.arrays import Array
from nearkin.engine.spilling import concatenated
from nearkin.engine.stages import Broadcast, Computed, Deferred
from nearkin.engine.team import ALONE, Team
from nearkin.formats.json_text import whole
from nearkin.store.blobs import decode, encode
from nearkin.store.records import new_id

INLINE_BYTES = 2048
LEAF_BYTES = 64 << 20
"""A larger array is cut, so that it can be read into a file."""
_CONTAINERS = {kind.__name__: kind for kind in (list, tuple, set, frozenset)}
_PACKAGES = tuple(f"nearkin.{name}." for name in ("analyses", "documents", "engine", "schema"))

Tree = Any


@dataclasses.dataclass
class Leaf:
    content: pa.Buffer | pa.Table | None
    """A table is part of a result. Whoever stores the content sets `address`."""
    address: Any = None


class Addressed(Deferred[Any]):
    """A value that each worker can find by itself, such as a job's documents."""

    def __init__(self, address: list[Any], load: Callable[[Team], Any]) -> None:
        self.address, self._load = address, load

    def get(self, team: Team = ALONE) -> Any:
        return self._load(team)


class StoredResult(ResultPartition):
    def __init__(self, addresses: list[Any], read: Callable[[Any], bytes | pa.Buffer]) -> None:
        self.addresses, self._read = addresses, read

    def get(self, team: Team = ALONE) -> pa.Table:
        return pa.concat_tables(decode(self._read(address)) for address in self.addresses)


class Packer:
    """Packs a `Deferred` value once, however often it is passed, and keeps the `Broadcast` values that it unpacks."""

    def __init__(self, read: Callable[[Any], bytes | pa.Buffer], find: Callable[..., Addressed]) -> None:
        self._read, self._find = read, find
        self._trees = WeakKeyDictionary[Deferred[Any], Tree]()
        self._broadcasts: dict[str, Broadcast[Any]] = {}

    def pack(self, value: object, store: Callable[[list[Leaf]], None]) -> bytes:
        leaves: list[Leaf] = []
        tree = self._tree(value, leaves)
        store(leaves)
        for leaf in leaves:
            leaf.content = None
        return msgspec.msgpack.encode(_with_addresses(tree))

    def unpack(self, packed: bytes) -> Any:
        return self._value(msgspec.msgpack.decode(packed))

    def close(self) -> None:
        """Frees the `Broadcast` values. They refer back to this, and so would wait for the garbage collector."""
        self._broadcasts.clear()

    def _tree(self, value: Any, leaves: list[Leaf]) -> Tree:
        def trees(values: Any) -> list[Tree]:
            return [self._tree(each, leaves) for each in values]

        kind = type(value)
        if kind is int and value.bit_length() >= 64:  # JSON allows that, and MessagePack does not
            return ["int", hex(value)]
        if value is None or kind in (bool, int, float, str, bytes):
            return value
        if kind in _CONTAINERS.values():
            return [kind.__name__, *trees(value)]
        if isinstance(value, Deferred):
            if (tree := self._trees.get(value)) is None:
                tree = self._trees[value] = self._deferred_tree(value, leaves)
            return tree
        match value:
            case dict():
                return ["dict", *trees(value.items())]
            case range() | slice():
                return [kind.__name__, *trees([value.start, value.stop, value.step])]
            case np.ndarray() | np.generic():
                content = np.ascontiguousarray(value).reshape(-1).view(np.uint8)
                form = "array" if isinstance(value, np.ndarray) else "scalar"
                return [form, *trees([dtype_to_descr(value.dtype), value.shape]), *_cut(pa.py_buffer(content), leaves)]
            case pa.Table():
                return ["table", *_cut(encode(value, compress=False), leaves)]
            case pa.Array() | pa.ChunkedArray():
                return ["column", *trees([isinstance(value, pa.ChunkedArray), pa.table({"": value})])]
            case Documents():
                return ["documents", *trees([value.table])]
            case partial():
                return ["partial", *trees([value.func, value.args, value.keywords])]
            case Enum():
                return ["enum", _name(kind), self._tree(value.value, leaves)]
            case BaseModel():
                return ["schema", _name(kind), *trees([dict(value), value.model_fields_set])]
            case tuple():
                return ["record", _name(kind), *trees(value)]
        if dataclasses.is_dataclass(value):
            return ["record", _name(kind), *trees(getattr(value, field.name) for field in dataclasses.fields(value))]
        if kind.__name__ == "csr_array":
            return ["csr", *trees([(value.data, value.indices, value.indptr), value.shape])]
        if getattr(value, "is_task", False):
            return ["task", _name(value)]
        raise TypeError(f"A stage cannot pass {value!r:.200}.")

    def _deferred_tree(self, value: Deferred[Any], leaves: list[Leaf]) -> Tree:
        match value:
            case Addressed():
                return ["addressed", *value.address]
            case ResultPartition():
                leaves.append(leaf := Leaf(value.get()))
                return ["result", leaf]
            case Computed():
                name = new_id() if isinstance(value, Broadcast) else None
                return ["computed", name, *(self._tree(each, leaves) for each in (value.task, *value.arguments))]
        return ["deferred", self._tree(value.get(), leaves)]

    def _value(self, tree: Tree) -> Any:
        if not isinstance(tree, list):
            return tree
        kind, *parts = tree
        if kind in ("addressed", "result", "computed", "deferred"):
            self._trees[deferred := self._deferred(kind, parts)] = tree
            return deferred
        if kind in ("array", "scalar"):
            dtype, shape = descr_to_dtype(self._value(parts[0])), self._value(parts[1])
            array = self._joined(parts[2:]).view(dtype).reshape(shape)
            return array if kind == "array" else array[()]
        if kind == "table":
            return decode(pa.py_buffer(self._joined(parts)))
        return _built(kind, list(map(self._value, parts)))

    def _deferred(self, kind: str, parts: list[Tree]) -> Deferred[Any]:
        if kind == "addressed":
            return self._find(*parts)
        if kind == "result":
            return StoredResult(parts[0], self._read)
        if kind == "deferred":
            return Addressed([], lambda team: self._value(parts[0]))
        name, *call = parts
        if name is None:
            return Computed(*map(self._value, call))
        return self._broadcasts.get(name) or self._broadcasts.setdefault(name, Broadcast(*map(self._value, call)))

    def _joined(self, parts: list[Tree]) -> Array:
        """Gives writable bytes, since a kernel would be compiled anew for others."""
        size, *pieces = parts
        contents = (np.frombuffer(each if isinstance(each, bytes) else self._read(each), np.uint8) for each in pieces)
        return (
            np.require(next(contents), requirements="W") if len(pieces) == 1 else concatenated(contents, size, np.uint8)
        )


def _cut(content: pa.Buffer, leaves: list[Leaf]) -> list[Tree]:
    if len(content) <= INLINE_BYTES:
        return [len(content), content.to_pybytes()]
    own = [Leaf(content[start : start + LEAF_BYTES]) for start in range(0, len(content), LEAF_BYTES)]
    leaves.extend(own)
    return [len(content), *own]


def _with_addresses(tree: Tree) -> Tree:
    if isinstance(tree, list):
        return list(map(_with_addresses, tree))
    return tree.address if isinstance(tree, Leaf) else tree


def _built(kind: str, parts: Sequence[Any]) -> Any:
    match kind:
        case "dict":
            return dict(parts)
        case "int":
            return int(parts[0], 16)
        case "range":
            return range(*parts)
        case "slice":
            return slice(*parts)
        case "column":
            return parts[1][0] if parts[0] else whole(parts[1][0])
        case "documents":
            return Documents(*parts)
        case "partial":
            return partial(parts[0], *parts[1], **parts[2])
        case "schema":
            return _named(parts[0], lambda found: issubclass(found, BaseModel)).model_construct(parts[2], **parts[1])
        case "record":
            return _named(parts[0], lambda found: dataclasses.is_dataclass(found) or issubclass(found, tuple))(
                *parts[1:]
            )
        case "enum":
            return _named(parts[0], lambda found: issubclass(found, Enum))(parts[1])
        case "task":
            return _named(parts[0], lambda found: getattr(found, "is_task", False))
        case "csr":
            from scipy.sparse import csr_array

            return csr_array(*parts)
    return _CONTAINERS[kind](parts)


def _name(named: Any) -> str:
    if not named.__module__.startswith(_PACKAGES) or "." in named.__qualname__:
        raise TypeError(f"A stage cannot pass {named!r}, which other workers could not find.")
    return f"{named.__module__}:{named.__qualname__}"


def _named(name: str, fits: Callable[[Any], bool]) -> Any:
    """Finds only what `pack` can name, so that bytes in the store cannot call any other code."""
    module, _, attribute = name.partition(":")
    found = getattr(import_module(module), attribute) if module.startswith(_PACKAGES) else None
    if found is None or not fits(found) or _name(found) != name:
        raise TypeError(f"A stage cannot pass {name}.")
    return found
