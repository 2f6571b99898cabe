"""Makes a job's report. A job type may have a module of its name here, with a function `render`."""

from importlib import import_module
from importlib.util import find_spec

from nearkin.documents.results import Results


def render_report(results: Results, breakdown: str | None) -> str:
    """`breakdown` is the field that the reader asked to see the results by."""
    own = f"nearkin.reports.{results.job.type}"
    render = import_module(own if find_spec(own) else "nearkin.reports.plain").render
    if breakdown:
        results.job.require_breakdown()
    page: str = render(results, breakdown) if breakdown else render(results)
    return page
