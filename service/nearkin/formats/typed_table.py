"""Gives each column of a flat table one type, for Arrow and Parquet. A user's column gets the one that it came with."""

from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.formats.categories import dictionary_of
from nearkin.formats.columns import is_cells, original_schema, plain, restored
from nearkin.formats.flat_table import FlatTable, Group, Pages, Part
from nearkin.formats.json_text import JSON, TEXT, as_batch, json_texts
from nearkin.formats.json_values import MisfitError, NaturalType, count_values, parsed
from nearkin.formats.nested import has_part, lacks_required, with_children
from nearkin.formats.overlap import grouped
from nearkin.formats.table_metadata import assembled

_BATCH_BYTES = 16 << 20


class _Column:
    """What the pages hold in one column."""

    def __init__(self) -> None:
        self.fields: list[pa.Field] = []
        """The distinct fields that typed pages have here. Those that another page's values do not fit are removed."""
        self.natural = NaturalType()
        self.value_count = 0
        self.dictionary: pa.Array | None = None

    def add(self, part: Part) -> None:
        values = plain(part.values)
        if has_part(values.type, lambda kind: kind == JSON):
            self.natural.add(texts := json_texts(values))
            self.value_count += count_values(texts)
            if _has_date_cell(part.values, texts):
                self._offer(pa.field(part.field.name, pa.timestamp("us")))
            return
        self.value_count += len(values) - values.null_count
        self._offer(part.field if values is part.values else pa.field(part.field.name, values.type))

    def _offer(self, field: pa.Field) -> None:
        if not any(field.equals(known, check_metadata=True) for known in self.fields):
            self.fields = sorted([*self.fields, field], key=lambda each: each.type == pa.null())

    def is_disputed(self) -> bool:
        return len({field.type for field in self.fields} - {pa.null()}) + bool(self.natural.kinds) > 1

    def narrow(self, values: pa.Array) -> None:
        texts = json_texts(values)
        self.natural.add(texts)
        self.fields = [field for field in self.fields if field.type == values.type or _fits(texts, field)]
        if has_part(values.type, pa.types.is_large_binary):  # As text, bytes would be their base64.
            self.fields = [field for field in self.fields if has_part(field.type, pa.types.is_large_binary)]

    def stored_field(self) -> pa.Field:
        if self.fields and not (self.fields[0].type == pa.null() and self.natural.kinds):
            return self.fields[0]
        return pa.field("", self.natural.found() or TEXT)


class TypedTable:
    def __init__(
        self, pages: Pages, is_unwritable: Callable[[pa.DataType], bool] = lambda _: False, *, is_uniform: bool = False
    ) -> None:
        """A column whose own type `is_unwritable` keeps the plain one that it is stored with."""
        self._columns: dict[tuple[str, str], _Column] = defaultdict(_Column)
        self._flat = FlatTable.survey(
            pages, lambda name, part: self._columns[name, part.field.name].add(part), is_uniform=is_uniform
        )
        for key, values in self._values_of([key for key, column in self._columns.items() if column.is_disputed()]):
            self._columns[key].narrow(values)
        self._stored = {key: column.stored_field() for key, column in self._columns.items()}
        self._type_empty_columns()
        originals = {key: original_schema(field) for key, field in self._stored.items()}
        self._find_categories([key for key, schema in originals.items() if pa.types.is_dictionary(schema[0].type)])

        self._sources = dict(zip(self._flat.header(), self._flat.sources(), strict=True))
        fields = {key: self._field(key, schema[0], is_unwritable) for key, schema in originals.items()}
        self.schema = pa.schema(
            [fields[key].with_name(name) for name, key in self._sources.items()],
            assembled({name: originals[key].metadata or {} for name, key in self._sources.items()}),
        )

    def batches(self) -> Iterator[pa.RecordBatch]:
        for pages in grouped(self._flat.map(self._stored_page), _BATCH_BYTES):
            stored = as_batch(pa.Table.from_batches(pages)).columns
            dictionaries = [self._columns[key].dictionary for key in self._sources.values()]
            yield pa.record_batch(list(map(restored, stored, self.schema.types, dictionaries)), schema=self.schema)

    def _stored_page(self, groups: dict[str, Group]) -> pa.RecordBatch:
        columns = self._flat.columns(groups, lambda name, part: self._as_stored((name, part.field.name), part.values))
        return pa.record_batch(columns, self.schema.names)

    def _as_stored(self, key: tuple[str, str], values: pa.Array) -> pa.Array:
        return _converted(plain(values), self._stored[key].type)

    def _values_of(self, keys: list[tuple[str, str]]) -> Iterator[tuple[tuple[str, str], pa.Array]]:
        """Reads the table again, which few tables need."""
        for groups in self._flat.map(lambda groups: groups) if keys else ():
            yield from (((name, part), plain(groups[name].parts[part].values)) for name, part in keys)

    def _type_empty_columns(self) -> None:
        """A result's JSON columns are mostly ids, so one that has only nulls can still be joined with `id`."""
        for (name, part), column in self._columns.items():
            if name == part and not column.fields and not column.natural.kinds:
                self._stored[name, part] = self._stored.get(("id", "id"), self._stored[name, part])

    def _find_categories(self, keys: list[tuple[str, str]]) -> None:
        distinct = defaultdict(list)
        for key, values in self._values_of(keys):
            distinct[key].append(self._as_stored(key, values).unique())
        for key in keys:
            column, kind = self._columns[key], self._stored[key].type
            fields = [field for field in column.fields if field.type == kind]
            column.dictionary = dictionary_of(fields, pa.chunked_array(distinct[key], kind))

    def _field(
        self, key: tuple[str, str], original: pa.Field, is_unwritable: Callable[[pa.DataType], bool]
    ) -> pa.Field:
        column, kind = self._columns[key], original.type
        if column.dictionary is not None:
            if len(column.dictionary) > np.iinfo(kind.index_type.to_pandas_dtype()).max + 1:
                kind = pa.dictionary(pa.int32(), kind.value_type, kind.ordered)
        elif is_unwritable(kind):
            kind = self._stored[key].type
        has_gaps = column.value_count < self._flat.row_count or key[0] in self._flat.widths
        return original.with_type(kind).with_nullable(original.nullable or has_gaps)


def _has_date_cell(column: pa.Array, texts: pa.Array) -> bool:
    """A sheet's column is stored as JSON if it mixes dates with and without a time, and timestamps can hold both."""
    if not is_cells(column.type):
        return False
    numbered = texts.filter(pc.struct_field(column, ["cell", "number"]).is_valid())
    return bool(pc.any(pc.match_substring_regex(numbered, r'^"\d{4}-\d\d-\d\d["T]')).as_py())


def _converted(values: pa.Array, kind: pa.DataType) -> pa.Array:
    """Only the parts that have another type go through JSON, which has no NaN and no bytes."""
    if values.type == kind != JSON:
        return values
    if values.type == pa.null():
        return pa.nulls(len(values), kind)
    if pa.types.is_struct(values.type) and pa.types.is_struct(kind):
        own = dict(zip(values.type.names, values.flatten(), strict=True))
        children = [_converted(own.get(field.name, pa.nulls(len(values))), field.type) for field in kind]
        return with_children(values, children, kind)
    if pa.types.is_large_list(values.type) and pa.types.is_large_list(kind):
        return with_children(values, [_converted(values.flatten(), kind.value_type)], kind)
    return parsed(json_texts(values), kind, lax=True)


def _fits(texts: pa.Array, stored: pa.Field) -> bool:
    try:
        return not lacks_required(parsed(texts, stored.type), original_schema(stored)[0].type)
    except MisfitError:
        return False
