"""What all reports share: the page around them, and excerpts of documents.

A job type's template extends `base.html` and fills its block `content`. Charts come from `charts.py`.
"""

from base64 import b64encode
from collections.abc import Callable, Mapping
from hashlib import sha256
from typing import Any, NamedTuple

import msgspec
import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from numpy.typing import ArrayLike

from nearkin.documents.table import Documents, texts_of
from nearkin.engine.arrays import Array
from nearkin.reports import charts
from nearkin.reports.source import ReportSource
from nearkin.schema.documents import TextField


class Excerpt(NamedTuple):
    id: str
    text: str


def render_page(source: ReportSource, template: str, title: str, figures: Mapping[str, Any], **context: Any) -> str:
    """`figures` are the headline numbers, by their captions. One that is None is left out."""
    script = charts.script()
    return _TEMPLATES.get_template(template).render(
        title=title,
        figures={caption: value for caption, value in figures.items() if value is not None},
        warnings=source.warnings,
        summary=source.summary,
        job=source.job,
        parameters=msgspec.json.format(source.job.model_dump_json(exclude_none=True)),
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        chart_mark=charts.MARK,
        **context,
    )


def excerpts(
    source: ReportSource, sequences: ArrayLike, length: int = 240, fetch: Callable[[Array], Documents] | None = None
) -> list[Excerpt]:
    """For values of a table's `document` column, in their order. `fetch` may be `source.fetch_against`."""
    wanted = np.asarray(sequences, np.int64)
    return excerpts_of(source, (fetch or source.fetch)(wanted), length) if len(wanted) else []


def excerpts_of(source: ReportSource, documents: Documents, length: int = 240) -> list[Excerpt]:
    fields = TextField.parse_all(source.job.text_fields)
    ids = [str(msgspec.json.decode(id)) for id in documents.table["id"].to_pylist()]
    parts = [part[: 4 * length] for chunk in documents.decoded() for part in texts_of(chunk, fields)]
    texts = [" · ".join(filter(None, parts[at : at + len(fields)])) for at in range(0, len(parts), len(fields))]
    return [
        Excerpt(charts.shortened(id, 60), charts.shortened(text, length)) for id, text in zip(ids, texts, strict=True)
    ]


def figure(value: Any) -> str:
    """A number as people read it: 12,345 or 0.873."""
    if isinstance(value, float | np.floating):
        return f"{value:,.0f}" if 1000 <= abs(float(value)) < 1e15 else f"{value:.3g}"
    return f"{value:,}" if isinstance(value, int | np.integer) else "–" if value is None else str(value)


_TEMPLATES = Environment(
    loader=PackageLoader("nearkin.reports"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {"figure": figure, "percent": "{:.1%}".format, "shortened": charts.shortened}
