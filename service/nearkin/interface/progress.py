"""A progress bar on standard error, or in a notebook."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

Watcher = Callable[[float], None]
"""Is told what share of a job is done, from 0 to 1."""


def watcher_for(progress: bool | Watcher, caption: str) -> AbstractContextManager[Watcher | None]:
    """Reads a verb's `progress` argument."""
    return progress_bar(caption) if progress is True else nullcontext(progress or None)


@contextmanager
def progress_bar(caption: str) -> Iterator[Watcher]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

    columns = ("{task.description}", BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        bar.console.show_cursor()  # a process that is killed could not bring it back
        task = bar.add_task(caption, total=None)
        yield lambda share: bar.update(task, completed=share, total=1)
