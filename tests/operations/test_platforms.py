"""Other systems' ways, as far as Linux can stand in for them."""

import signal
import subprocess
import sys
import time

from nearkin.engine import cache
from tests.operations.processes import all_end, logged
from tests.service import environment_with, eventually, free_port, running_api

AS_ON_MACOS = """
import billiard, celery.platforms

celery.platforms.set_pdeathsig = lambda name: None  # each spawned process runs this line too
if __name__ == "__main__":
    from nearkin.cli.main import app

    billiard.set_start_method("spawn")
    app()
"""

AS_ON_WINDOWS = """
import ctypes, os, signal, sys

# Other libraries get the real system. Nearkin's own modules are then imported afresh.
import nearkin.cli.environment, nearkin.cli.main, nearkin.library.blas, nearkin.library.jobs

for name in [name for name in sys.modules if name.startswith("nearkin") and name != "nearkin.library.blas"]:
    del sys.modules[name]
for module, names in ((os, "sysconf sched_getaffinity fork killpg pread"), (signal, "SIGKILL SIGHUP SIGPIPE")):
    for name in names.split():
        delattr(module, name)
sys.modules.update(fcntl=None, resource=None)
sys.platform = "win32"
ctypes.CDLL = lambda name, open_library=ctypes.CDLL: open_library(os.fspath(name))  # Windows refuses None

import nearkin
from nearkin.cli.main import app

assert [row["duplicate_of"] for row in nearkin.duplicates(["red fox", "red fox"])] == [None, 0]
for command in ("serve", "api", "worker", "backup out.zip", "restore out.zip"):
    assert app(command.split(), standalone_mode=False) == 1
app(["duplicates", "in.csv", "--table", "kept", "-o", "out.csv"])
"""


def test_on_windows_the_library_and_the_command_run_and_the_service_says_no(kernels, tmp_path):
    (tmp_path / "in.csv").write_text("text\nred fox\nblue hen\nred fox\n")
    words = [sys.executable, "-c", AS_ON_WINDOWS]
    ran = subprocess.run(words, cwd=tmp_path, env=environment_with(), capture_output=True, text=True)
    assert (ran.returncode, ran.stderr.count("WSL or Docker")) == (0, 5), ran.stderr
    assert (tmp_path / "out.csv").read_text("utf-8-sig").splitlines() == ["id,text", "0,red fox", "1,blue hen"]


def test_another_cpu_has_a_cache_of_its_own(monkeypatch, tmp_path):
    monkeypatch.setenv("NEARKIN_CACHE_DIR", str(tmp_path))
    first = cache._folder()
    assert cache._folder() == first
    monkeypatch.setattr(cache, "get_host_cpu_features", lambda: "+sse2")
    assert cache._folder() != first


def test_spawned_workers_run_jobs_ignore_celerys_variables_and_die_with_their_parent(redis_url, tmp_path, monkeypatch):
    elsewhere = f"redis://127.0.0.1:{free_port()}"
    for name in ("BROKER_URL", "BROKER_READ_URL", "BROKER_WRITE_URL", "RESULT_BACKEND", "CONFIG_MODULE", "LOADER"):
        monkeypatch.setenv(f"CELERY_{name}", elsewhere)
    (tmp_path / "as_on_macos.py").write_text(AS_ON_MACOS)
    environment = environment_with(redis_url=redis_url, log_level="warning")
    words = [sys.executable, "as_on_macos.py", "worker", "--concurrency", 1]
    with logged(words, tmp_path / "worker.log", environment) as worker, running_api(redis_url) as api:
        api.wait_until_ready()
        assert [row["duplicate_of"] for row in api.rows(api.run("duplicates", ["red fox " * 20_000] * 2))] == [None, 0]

        def spawned():
            return [process for process in worker.descendants() if "--billiard-fork" in process.cmdline()]

        eventually(lambda: len(spawned()) == 3)
        worker.process.send_signal(signal.SIGSTOP)
        time.sleep(1.1)  # for its last request for a message to run out, which leaves jobs to the lane for small ones
        api.run("neighbors", ["a"])
        family = worker.descendants()
        assert worker.output() == ""
        worker.process.kill()
        assert all_end(family)
