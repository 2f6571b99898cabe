"""Finds a Redis-protocol server on this machine, or installs one."""

import re
import shutil
import subprocess
import time
from pathlib import Path

from nearkin.errors import CannotRun
from nearkin.local.child import Child

OLDEST_MAJOR_VERSION = 7
CONDA_CLIENTS = ("micromamba", "mamba", "conda")
INSTALL_LINES = {
    "apt-get": "sudo apt-get install redis-server",
    "dnf": "sudo dnf install valkey",
    "pacman": "sudo pacman -S valkey",
    "zypper": "sudo zypper install valkey",
    "apk": "sudo apk add valkey",
    "brew": "brew install valkey",
}


def redis_program(data_dir: Path) -> str:
    prefix = data_dir / "valkey"
    installed = str(prefix / "bin" / "valkey-server")
    candidates = [path for name in ("valkey-server", "redis-server", installed) if (path := shutil.which(name))]
    for candidate in candidates:
        if _major_version(candidate) >= OLDEST_MAJOR_VERSION:
            return candidate
    for client in CONDA_CLIENTS:
        if shutil.which(client):
            _install_valkey(client, prefix)
            return installed
    if candidates:
        raise CannotRun(
            f"{candidates[0]} is not version {OLDEST_MAJOR_VERSION} or later. "
            "Upgrade it, install micromamba so that Nearkin can fetch a server, or set NEARKIN_REDIS_URL."
        )
    raise CannotRun(f"Neither valkey-server nor redis-server is on PATH. {_install_advice()}")


def _major_version(program: str) -> int:
    try:
        answer = subprocess.run([program, "--version"], capture_output=True, timeout=10, check=False)
    except (OSError, subprocess.TimeoutExpired):
        return 0
    version = re.search(rb"v=(\d+)\.", answer.stdout)
    return int(version[1]) if version else 0


def _install_valkey(client: str, prefix: Path) -> None:
    print(f"Installing conda-forge's valkey-server into {prefix} with {client}.", flush=True)
    command = [client, "create", "--yes", "--quiet", "--prefix", str(prefix)]
    command += ["--override-channels", "--channel", "conda-forge", "valkey-server"]
    with Child("installer", command, grace_seconds=1, log=prefix.with_name("install.log")) as installer:
        while not (ending := installer.ending()):
            time.sleep(0.1)
    if not _major_version(str(prefix / "bin" / "valkey-server")):
        raise CannotRun(f"{client} did not install valkey-server. {ending} {_install_advice()}")


def _install_advice() -> str:
    for manager, line in INSTALL_LINES.items():
        if shutil.which(manager):
            return f"Set NEARKIN_REDIS_URL, or install one: {line}"
    return f"Set NEARKIN_REDIS_URL, or install Valkey or Redis {OLDEST_MAJOR_VERSION} or later."
