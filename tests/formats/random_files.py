"""Makes small, untidy files of every format that is read in pieces. About half of them have a fault."""

import gzip
import io
import json
import random
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq

_TEXTS = ["red fox", 'a "big" hen, and\nmore', "é中😀 words here", "", "[{]}\\", "\ufeffmarked", "oak desk lamp"]
_CELLS = ["a b", "", '"b,\n""c"""', '"\r\n"', "\ufeffd", '""', "é", " "] * 12 + ['5" disk', '"open', '"e" ', "f,g"]
_CHOICES = [{}, {}, {}, {"id_field": False}, {"text_fields": ["*"]}, {"text_fields": ["title^2", "note"]}]


def random_upload(seed):
    """Gives a file's content and name, the fields that its sender chose, and whether ids are to be generated."""
    generator = random.Random(seed)
    content, name = generator.choice([_lines, _array, _delimited, _delimited, _typed])(generator)
    if generator.random() < 0.08:
        at = generator.randrange(len(content) + 1)
        content = content if name.endswith(("parquet", "arrow")) else content[:at] + b"\xff" + content[at:]
    if generator.random() < 0.1:
        content, name = gzip.compress(content, mtime=0), f"{name}.gz"
    elif generator.random() < 0.05:
        with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
            archive.writestr(name, content)
        content = file.getvalue()
    return content, name, generator.choice(_CHOICES), generator.random() < 0.5


def _documents(generator):
    names = generator.choice([["text"], ["title", "note"], ["Text", "note"]])
    ids = generator.choice([[], ["{}"], ["{}", "k{}", None], ["{}"] * 8 + ["3", None, ""]])
    documents = []
    for row in range(generator.randrange(12)):
        document = {name: generator.choice(_TEXTS) for name in names if generator.random() < 0.9}
        if ids:
            id = generator.choice(ids)
            document["id"] = id and id.format(row + 1)
        odd = ["bare", None, {"text": "late"}, {"text": 5}, {"id": 1.5}, {"n": float("nan")}, 7, *documents[:1] * 2]
        documents.append(generator.choice(odd) if generator.random() < 0.1 else document)
    return documents


def _encoded(generator, text):
    if text and generator.random() < 0.2:
        at = generator.randrange(len(text))
        text = text[:at] + generator.choice(["", ",", '"', "]", "}", "x"]) + text[at + 1 :]
    return text.encode(generator.choice(["utf-8"] * 6 + ["utf-8-sig", "utf-16"]))


def _lines(generator):
    ending = generator.choice(["\n", "\r\n", "\r", "\n \n"])
    text = "".join(json.dumps(each, ensure_ascii=False) + ending for each in _documents(generator))
    text = generator.choice(["{}"] * 5 + ["```json\n{}```\n"]).format(text)
    return _encoded(generator, text), generator.choice(["a.jsonl", "a.jsonl", "a.json", "a.txt"])


def _array(generator):
    documents = _documents(generator)
    value = generator.choice([documents, documents, {"documents": documents}, {"documents": documents, "k": 1}])
    return _encoded(generator, json.dumps(value, ensure_ascii=False, indent=generator.choice([None, 1]))), "a.json"


def _delimited(generator):
    header = generator.choice([["id", "text"], ["text"], ["", "title", "note"], ["text", "id", ""]])
    separator, ending = generator.choice([",", ",", "\t", ", "]), generator.choice(["\n", "\r\n"])
    lines = [*generator.choice([[], ["Export", ""]]), separator.join(header)]
    for row in range(generator.randrange(10)):
        own = {"id": generator.choice([str(row)] * 9 + ["", "", "2"]), "": generator.choice([""] * 9 + ["x"])}
        cells = [own.get(name, generator.choice(_CELLS)) for name in header]
        lines.append(separator.join(cells[: generator.choice([0, 1, *[3] * 12])]))
    return (ending.join(lines) + generator.choice(["", ending])).encode(), "a.csv"


def _typed(generator):
    def column(*values):
        return generator.choices(values, k=rows)

    rows, file = generator.randrange(12), io.BytesIO()
    table = pa.table(
        {
            "id": pa.array([generator.choice([row] * 9 + [None, 2]) for row in range(rows)], pa.int64()),
            generator.choice(["text", "title"]): pa.array(column(*_TEXTS), pa.string()),
            "note": pa.array(column(*[b"some words"] * 12, b"\xff"), pa.binary()),
            "parts": pa.array(column(*[[b"a"]] * 9, None, [b"\xfe"]), pa.list_(pa.binary())),
            "size": pa.array(column("small", "large", "huge"), pa.string()).dictionary_encode(),
        }
    )
    if generator.random() < 0.5:
        pq.write_table(table, file, row_group_size=4)
        return file.getvalue(), "a.parquet"
    options = pa.ipc.IpcWriteOptions(compression=generator.choice([None, "zstd"]))
    with generator.choice([pa.ipc.new_file, pa.ipc.new_stream])(file, table.schema, options=options) as writer:
        writer.write_table(table, max_chunksize=5)
    return file.getvalue(), "a.arrow"
