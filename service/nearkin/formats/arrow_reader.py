"""Reads Arrow's IPC stream and file formats (Feather), never beyond the size limit."""

import struct
from collections.abc import Iterable, Iterator

import pyarrow as pa

from nearkin.formats.pieces import RecordPieces
from nearkin.formats.spool import Spool
from nearkin.formats.table_reader import expanded_size, field_names, read_table_in_pieces, set_aside
from nearkin.formats.upload import Upload, check_repeated_names, check_unpacked_size
from nearkin.formats.workspace import Workspace
from nearkin.schema.errors import Code, Problem

_MOST_REPEATS = 16
_FILE_MARK = b"ARROW1"
_END_OF_STREAM = b"\xff\xff\xff\xff\0\0\0\0"

# The positions of fields in the tables of Arrow's File.fbs and Message.fbs.
_FOOTER_BLOCKS, _MESSAGE_HEADER, _DICTIONARY_DATA, _BATCH_BUFFERS, _BATCH_COMPRESSION = (2, 3), 2, 1, 2, 3


def read_arrow(content: Spool, upload: Upload, max_unpacked_bytes: int) -> RecordPieces:
    try:
        table = _read(content.mapped(), content.workspace, max_unpacked_bytes)
    except (pa.ArrowException, struct.error, EOFError, OSError, OverflowError, IndexError, ValueError) as error:
        raise Problem(
            Code.INVALID_FILE, f"The Arrow file cannot be read ({str(error)[:200]}). Write it again."
        ) from None
    check_repeated_names(field_names(table.schema), table.num_rows, max_unpacked_bytes)
    return read_table_in_pieces(content.workspace, table, upload.wanted_columns, max_unpacked_bytes)


def _read(content: pa.Buffer, workspace: Workspace, limit: int) -> pa.Table:
    """A file that is not compressed is used where it lies."""
    view = memoryview(content).cast("B")
    is_file, size, largest_packed = view[: len(_FILE_MARK)] == _FILE_MARK, 0, 0
    if not is_file and view[-len(_END_OF_STREAM) :] != _END_OF_STREAM:
        # A stream that was cut between two batches would read as a shorter table.
        raise ValueError("its stream has no end")
    for message in _file_messages(view) if is_file else pa.ipc.MessageReader.open_stream(content):
        own, is_packed = _unpacked_size(message)
        check_unpacked_size(size := size + own, limit)
        largest_packed = max(largest_packed, own * is_packed)
    reader = (pa.ipc.open_file if is_file else pa.ipc.open_stream)(content)
    batches = _counted(map(reader.get_batch, range(reader.num_record_batches)) if is_file else reader, limit)
    if largest_packed:
        with workspace.share(2 * largest_packed):
            table = set_aside(workspace, reader.schema, map(_validated, batches))
    else:
        table = pa.Table.from_batches(list(batches), reader.schema)
    size = 0
    for column in table.columns:
        for chunk in column.chunks:
            chunk.validate(full=True)
            check_unpacked_size(size := size + expanded_size(chunk, limit), limit)
    return table


def _counted(batches: Iterable[pa.RecordBatch], limit: int) -> Iterator[pa.RecordBatch]:
    """Limits the work of validating them, which reads a dictionary again for each batch that shares it."""
    size = 0
    for batch in batches:
        size += sum(column.get_total_buffer_size() for column in batch.columns)
        check_unpacked_size(size // _MOST_REPEATS, limit)
        yield batch


def _validated(batch: pa.RecordBatch) -> pa.RecordBatch:
    batch.validate(full=True)  # Arrow's writer trusts the offsets
    return batch


def _unpacked_size(message: pa.ipc.Message) -> tuple[int, bool]:
    """Gives the bytes, and whether they are compressed.

    Arrow allocates whatever a compressed buffer claims to need, and offers no way to ask first.
    """
    if message.type not in ("record batch", "dictionary"):
        return 0, False
    metadata, body = message.metadata.to_pybytes(), message.body or b""
    batch = _follow(metadata, _root(metadata), _MESSAGE_HEADER)
    if message.type == "dictionary":
        batch = _follow(metadata, batch, _DICTIONARY_DATA)
    if not _follow(metadata, batch, _BATCH_COMPRESSION) and b"experimental_compression" not in metadata:
        return sum(max(length, 0) for _, length in _vector(metadata, batch, _BATCH_BUFFERS, "<qq")), False
    buffers = _vector(metadata, batch, _BATCH_BUFFERS, "<qq")
    return sum(max(struct.unpack_from("<q", body, start)[0], length, 0) for start, length in buffers if length), True


def _file_messages(content: memoryview) -> Iterator[pa.ipc.Message]:
    end = len(content) - len(_FILE_MARK) - 4
    footer = content[end - struct.unpack_from("<i", content, end)[0] : end].tobytes()
    for field in _FOOTER_BLOCKS:
        for start, _, _ in _vector(footer, _root(footer), field, "<qi4xq"):
            yield pa.ipc.read_message(pa.py_buffer(content).slice(start))


def _root(flatbuffer: bytes) -> int:
    return int.from_bytes(flatbuffer[:4], "little")


def _follow(flatbuffer: bytes, table: int, field: int) -> int:
    """Finds the table or vector that a FlatBuffers table's field points to, or gives 0 if the field is absent."""
    vtable, slot = table - struct.unpack_from("<i", flatbuffer, table)[0], 4 + 2 * field
    if slot >= struct.unpack_from("<H", flatbuffer, vtable)[0]:
        return 0
    offset = struct.unpack_from("<H", flatbuffer, vtable + slot)[0]
    return int(offset and table + offset + struct.unpack_from("<I", flatbuffer, table + offset)[0])


def _vector(flatbuffer: bytes, table: int, field: int, layout: str) -> Iterator[tuple[int, ...]]:
    start = _follow(flatbuffer, table, field)
    count = start and struct.unpack_from("<I", flatbuffer, start)[0]
    return struct.iter_unpack(layout, flatbuffer[start + 4 : start + 4 + count * struct.calcsize(layout)])
