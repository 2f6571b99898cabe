"""Each case as users call it: from a file on disk to the last row of the answer."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile

from benchmarks.service import downloaded, file_pieces, run_job
from benchmarks.wide.cases import Case
from nearkin import Client
from nearkin.interface.bodies import media_type_of
from nearkin.interface.encoding import as_query
from tests.service import NEARKIN, Api, ok

COLLECTION = "all"


@dataclass(frozen=True)
class Http:
    api: Api

    def job(self, case: Case, path: Path) -> None:
        parameters = as_query(case.parameters)
        run_job(self.api, file_pieces(path), media_type_of(path.name), case.received, type=case.kind, **parameters)

    def store(self, path: Path) -> None:
        route, headers = f"/v1/collections/{COLLECTION}/documents", {"Content-Type": media_type_of(path.name)}
        ok(self.api.post(route, params={"replace_all": True}, content=file_pieces(path), headers=headers))
        downloaded(self.api, route, "ndjson")

    def look_up(self, kind: str, text: str) -> None:
        body = {"similar": {"text": text}, "search": {"query": text}, "check": {"documents": [text]}}[kind]
        ok(self.api.post(f"/v1/collections/{COLLECTION}/{kind}", json=body))


@dataclass(frozen=True)
class Python:
    """Rows become Python objects, where the other two only pass bytes on."""

    client: Client

    def job(self, case: Case, path: Path) -> None:
        job = self.client.run(case.kind, path, **case.parameters)
        if case.received == "ndjson":
            sum(1 for _ in job)
        else:
            with TemporaryFile() as file:
                job.table().write(file, case.received)
        job.delete()

    def store(self, path: Path) -> None:
        self.client.collection(COLLECTION).add(path, replace_all=True)
        sum(1 for _ in self.client.collection(COLLECTION).documents())

    def look_up(self, kind: str, text: str) -> None:
        getattr(self.client.collection(COLLECTION), kind)([text] if kind == "check" else text)


@dataclass(frozen=True)
class Command:
    """A whole process each time. A job runs in it, with no service."""

    url: str
    folder: Path

    def job(self, case: Case, path: Path) -> None:
        parameters = {
            name: f"./{value}.nearkin" if name == "model" else value for name, value in case.parameters.items()
        }
        flags = [
            f"--{name.replace('_', '-')}={value}".removesuffix("=true") for name, value in as_query(parameters).items()
        ]
        self._run(case.kind, path, *flags, f"--output=out.{case.received}")

    def store(self, path: Path) -> None:
        self._run("collections", "add", COLLECTION, path, "--replace-all", f"--url={self.url}")
        self._run("collections", "export", COLLECTION, "--output=out.ndjson", f"--url={self.url}")

    def look_up(self, kind: str, text: str) -> None:
        asked = ["-", "--input-format=json"] if kind == "check" else ["--", text]
        self._run("collections", kind, f"--url={self.url}", COLLECTION, *asked, piped=json.dumps([text]))

    def _run(self, *words: object, piped: str = "") -> None:
        ended = subprocess.run([*NEARKIN, *map(str, words)], cwd=self.folder, input=piped.encode(), capture_output=True)
        if ended.returncode:
            raise RuntimeError(ended.stderr.decode())
