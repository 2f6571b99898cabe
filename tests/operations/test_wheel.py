"""The wheel, installed away from the checkout, has everything that the service needs."""

import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

from tests.operations.processes import ROOT, environment_with, logged
from tests.service import Api, free_port


def python(program, *arguments):
    result = subprocess.run([program, *arguments], stdout=subprocess.PIPE, text=True, check=True)
    return result.stdout.strip()


def test_the_installed_wheel_runs_the_demo(tmp_path):
    python(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, ROOT)
    (wheel,) = tmp_path.glob("*.whl")
    venv.create(tmp_path / "venv", symlinks=True)
    scripts = tmp_path / "venv" / "bin"
    python(sys.executable, "-m", "pip", "--python", scripts / "python", "install", "--no-deps", wheel)
    # This lends our dependencies, but not our editable install: .pth files in a folder so named are not read.
    packages = Path(python(scripts / "python", "-c", "import site; print(site.getsitepackages()[0])"))
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    assert str(ROOT / "service") not in python(scripts / "python", "-c", "import sys; print(sys.path)")

    port = free_port()
    words = [scripts / "nearkin", "serve", "--demo", "--port", port, "--data-dir", tmp_path / "data"]
    environment = environment_with(cache_dir=tmp_path / "cache")
    with logged(words, tmp_path / "serve.log", environment) as service, Api(port) as api:
        service.wait_for_output("T-151  (the same text)")
        assert api.answers("/docs")
