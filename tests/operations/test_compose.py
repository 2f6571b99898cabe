"""The compose file, without Docker: its schema, and its own commands run as local processes."""

import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack

import yaml

from nearkin.schema.limits import Limits
from tests.operations.processes import ROOT, logged
from tests.service import Api, environment_with, eventually, free_port, refused
from tests.stand_in import stand_in

COMPOSE_FILE = ROOT / "docker-compose.yml"
PROGRAMS = {
    "python": [sys.executable],
    "redis-server": [shutil.which("redis-server") or "valkey-server"],
    "redis-cli": [shutil.which("redis-cli") or "valkey-cli"],
}


def interpolate(text, variables):
    """Compose's ${NAME:-default} and ${NAME:?message}."""

    def value(match):
        name, operator, default = match.groups()
        return variables[name] if operator == "?" else variables.get(name, default)

    return re.sub(r"\$\{(\w+):([-?])(.*?)\}", value, text)


def local_services(data_folder, api_port):
    """The file's services, with this machine's hosts, ports and folders in place of the containers'."""
    substitutes = {
        "0.0.0.0": "127.0.0.1",
        "//redis:": "//127.0.0.1:",
        "6379": str(free_port()),
        "8000": str(api_port),
        "/data": str(data_folder),
        "/home/nearkin": str(data_folder),
    }
    text = interpolate(COMPOSE_FILE.read_text(), {"NEARKIN_API_KEYS": "a-key"})
    text = re.sub("|".join(map(re.escape, substitutes)), lambda match: substitutes[match[0]], text)
    return yaml.safe_load(text)["services"]


def environment_of(service):
    return environment_with() | service.get("environment", {})


def is_healthy(service):
    form, program, *arguments = service["healthcheck"]["test"]
    assert form == "CMD"
    check = subprocess.run([*PROGRAMS[program], *arguments], env=environment_of(service), capture_output=True)
    return check.returncode == 0


def test_the_file_fits_the_compose_schema():
    words = [sys.executable, "-m", "check_jsonschema", "--builtin-schema", "vendor.compose-spec", COMPOSE_FILE]
    result = subprocess.run(words, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout


def test_its_commands_settings_and_health_checks_run_a_job(kernels, tmp_path):
    port = free_port()
    services = local_services(tmp_path, port)
    with stand_in() as nearkin, ExitStack() as stack, Api(port) as api:

        def start(name):
            assert not is_healthy(services[name])
            program, *arguments = shlex.split(services[name]["command"])
            log = tmp_path / f"{name}.log"
            words = [*(PROGRAMS | {"nearkin": [nearkin]})[program], *arguments]
            stack.enter_context(logged(words, log, environment_of(services[name])))

        start("redis")
        eventually(lambda: is_healthy(services["redis"]))
        start("api")
        start("worker")
        api.wait_until_ready()
        assert [name for name, service in services.items() if not is_healthy(service)] == []

        refused(api.get("/v1/jobs"), 401, "unauthorized")
        api.headers["Authorization"] = "Bearer a-key"
        job = api.run("duplicates", ["red fox", "blue hen", "red fox"])
        assert [row["duplicate_of"] for row in api.rows(job)] == [None, None, 0]
    assert list(tmp_path.rglob("*.aof"))
    assert list(tmp_path.glob("blobs/*/store"))
    assert services["api"]["volumes"] == services["worker"]["volumes"] == [f"blobs:{tmp_path}/blobs"]
    assert services["worker"]["stop_grace_period"] == f"{Limits().max_job_seconds / 3600:g}h"
