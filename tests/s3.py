"""Starts a real S3 server, SeaweedFS, on loopback. `make test` installs it."""

import json
import os
import shutil
import socket
import subprocess
import sys
import uuid
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

from pyarrow.fs import FileSelector, S3FileSystem

from tests.service import eventually

WEED = shutil.which("weed", path=Path(sys.prefix, "seaweedfs", "bin")) or shutil.which("weed")
KEY, SECRET, REGION, BUCKET = "test-key", "test-secret", "us-east-1", "nearkin"
PORT_OPTIONS = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]


@dataclass
class S3:
    endpoint: str
    process: subprocess.Popen

    @property
    def environment(self):
        """The variables that point an AWS client at this server, and at nothing else."""
        return {
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_REGION": REGION,
            "AWS_DEFAULT_REGION": REGION,
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ALLOW_HTTP": "true",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def new_url(self):
        """Returns an empty place in the bucket, for NEARKIN_STORAGE_URL."""
        return f"s3://{BUCKET}/{uuid.uuid4().hex[:12]}"

    def file_system(self, **options):
        return S3FileSystem(
            access_key=KEY, secret_key=SECRET, region=REGION, endpoint_override=self.endpoint, **options
        )

    def objects(self, url):
        """Returns the path of every object under `url`, from the bucket's name on."""
        below = FileSelector(url.removeprefix("s3://"), recursive=True, allow_not_found=True)
        return [info.path for info in self.file_system().get_file_info(below) if info.is_file]


@contextmanager
def running_s3(folder):
    """Yields a server that keeps its files in `folder`, once its bucket takes writes.

    Meanwhile the AWS variables of this process, and so of those that it starts, name that server.
    """
    folder.mkdir(parents=True, exist_ok=True)
    identity = {"name": "test", "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    ports = dict(zip(PORT_OPTIONS, _free_ports(len(PORT_OPTIONS)), strict=True))
    options = ports | {
        "dir": ".",
        "ip": "127.0.0.1",
        "master.telemetry": "false",
        "master.peers": "none",  # A master that has no peers does not wait for an election.
        "master.volumeSizeLimitMB": 1024,
        "volume.max": 16,
        "volume.minFreeSpace": 0,
        "filer.localSocket": "filer.sock",
        "s3": "true",
        "s3.config": "s3.json",
        "s3.localSocket": "s3.sock",
        "s3.port.iceberg": 0,
    }
    words = [WEED, "server", *(f"-{name}={value}" for name, value in options.items())]
    # A new master would hold writes for 15 s while it waits to make more volumes than the first.
    environment = {"WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"}
    with (
        (folder / "log").open("wb") as log,
        subprocess.Popen(words, cwd=folder, env=environment, stdout=log, stderr=log) as process,
    ):
        try:
            server = S3(f"http://127.0.0.1:{ports['s3.port']}", process)
            eventually(lambda: _listens(ports["s3.port"]) or process.poll() is not None, 60)
            assert process.poll() is None, (folder / "log").read_text()
            with _as_only_aws_variables(server.environment):
                eventually(lambda: _takes_writes(server), 60)
                yield server
        finally:
            process.kill()


def _as_only_aws_variables(variables):
    others = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
    return patch.dict(os.environ, others | variables, clear=True)


def _free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _takes_writes(server):
    with suppress(OSError):
        files = server.file_system(allow_bucket_creation=True)
        files.create_dir(BUCKET)
        with files.open_output_stream(f"{BUCKET}/probe") as file:
            file.write(bytes(4096))
        files.delete_file(f"{BUCKET}/probe")
        return True
    return False
