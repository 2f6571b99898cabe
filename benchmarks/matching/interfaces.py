"""Runs Nearkin through each of its interfaces. Each reads one or two files, and saves the default table."""

from dataclasses import replace
from pathlib import Path

import nearkin
from benchmarks.command import python
from benchmarks.harness import Timing, best_of, watching_children
from benchmarks.service import largest_process, serving


def other_side(files: list[Path]) -> Path | None:
    return files[1] if files[1:] else None


def warm() -> None:
    """Runs a tiny job, since the first one ever compiles the kernels."""
    nearkin.match([{"name": f"Sample {number // 2}"} for number in range(20)])


def library(files: list[Path], output: Path) -> Timing:
    warm()
    return best_of(lambda: nearkin.match(files[0], against=other_side(files)).save(output))


def command(files: list[Path], output: Path) -> Timing:
    """Times the whole process, with its imports."""
    warm()
    against = [f"--against={file}" for file in files[1:]]
    with watching_children() as peaks:
        timing = best_of(python("-m", "nearkin", "match", files[0], *against, f"--output={output}"))
    return replace(timing, megabytes=max(peaks))


def http(files: list[Path], output: Path) -> Timing:
    """Times the upload, the job and the download, on a server that is already running."""
    with serving() as api, nearkin.Client(str(api.base_url)) as client:

        def work() -> None:
            job = client.match(files[0], against=other_side(files))
            job.save(output)
            job.delete()

        return replace(best_of(work), megabytes=largest_process(api))
