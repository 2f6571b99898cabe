"""The page around every report.

A job type's template extends `base.html` and fills its block `content`. Charts come from `charts.py`.
"""

from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from nearkin.documents.results import Results
from nearkin.reports import charts
from nearkin.reports.excerpts import shortened


def render_page(results: Results, template: str, title: str, figures: Mapping[str, Any], **context: Any) -> str:
    """`figures` are the headline numbers, by their captions. One that is None is left out."""
    return _TEMPLATES.get_template(template).render(
        title=title,
        figures={caption: value for caption, value in figures.items() if value is not None},
        warnings=results.warnings,
        finished_at=results.finished_at,
        summary=results.summary,
        job=results.job,
        parameters=msgspec.json.format(results.job.model_dump_json(exclude_none=True)),
        script=charts.script(),
        script_source=charts.script_source(),
        chart_mark=charts.MARK,
        **context,
    )


def figure(value: Any) -> str:
    """A number as people read it: 12,345 or 0.873."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float | np.floating):
        return f"{value:,.0f}" if 1000 <= abs(float(value)) < 1e15 else f"{value:.3g}"
    return f"{value:,}" if isinstance(value, int | np.integer) else "–" if value is None else str(value)


def counted(count: int, noun: str, plural: str = "") -> str:
    """Gives a count with its noun: 1 record, or 12,345 records."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


_TEMPLATES = Environment(
    loader=PackageLoader("nearkin.reports"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {"figure": figure, "counted": counted, "percent": "{:.1%}".format, "shortened": shortened}
