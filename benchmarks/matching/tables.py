"""Prints Markdown tables."""

from collections.abc import Iterable

import numpy as np


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(f'{cell:.3f}' if isinstance(cell, float) else str(cell) for cell in cells)} |", flush=True)


def print_head(*titles: str) -> None:
    print(f"\n| {' | '.join(titles)} |\n{'|---' * len(titles)}|")


def print_with_mean(titles: list[str], rows: Iterable[tuple]) -> None:
    """Prints rows that begin with a name, each as soon as it is known."""
    print_head(*titles)
    figures = []
    for row in rows:
        print_row(*row)
        figures.append(row[1:])
    print_row("mean", *np.mean(figures, axis=0))
