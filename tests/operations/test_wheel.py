"""The wheel, installed away from the checkout, has everything that the service needs."""

import subprocess
import sys
import venv
from importlib.metadata import PathDistribution, distribution
from pathlib import Path

from packaging.requirements import Requirement

from nearkin.local.serve import api_processes
from nearkin.settings import Settings, usable_cores, usable_memory
from tests.operations.processes import ROOT, logged
from tests.service import Api, environment_with, free_port


def python(program, *arguments):
    result = subprocess.run([program, *arguments], stdout=subprocess.PIPE, text=True, check=True)
    return result.stdout.strip()


def lend_dependencies(package, folder, extras=()):
    """Links in our copies of what `package` declares. It is quicker than installing, and hides no omission."""
    for requirement in map(Requirement, package.requires or []):
        if requirement.marker and not any(requirement.marker.evaluate({"extra": each}) for each in ["", *extras]):
            continue
        dependency = distribution(requirement.name)
        for name in {file.parts[0] for file in dependency.files} - {"..", "__pycache__"}:
            if not (folder / name).exists():
                (folder / name).symlink_to(dependency.locate_file(name))
        lend_dependencies(dependency, folder, requirement.extras)


def test_the_installed_wheel_runs_the_demo(tmp_path):
    python(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, ROOT)
    (wheel,) = tmp_path.glob("*.whl")
    venv.create(tmp_path / "venv", symlinks=True)
    scripts = tmp_path / "venv" / "bin"
    python(
        sys.executable, "-m", "pip", "--python", scripts / "python", "install", "--no-deps", "--ignore-installed", wheel
    )
    packages = Path(python(scripts / "python", "-c", "import site; print(site.getsitepackages()[0])"))
    lend_dependencies(PathDistribution(next(packages.glob("nearkin-*.dist-info"))), packages)

    port = free_port()
    words = [scripts / "nearkin", "serve", "--demo", "--port", port, "--data-dir", tmp_path / "data"]
    environment = environment_with()
    environment.pop("PYTHONPATH", None)
    with logged(words, tmp_path / "serve.log", environment) as service, Api(port) as api:
        service.wait_for_output("Nearkin is ready")
        assert all(api.get("/readyz", headers={"Connection": "close"}).is_success for _ in range(20))
        assert len(service.child("api").children()) == api_processes(Settings(), usable_cores(), usable_memory())
        service.wait_for_output("T-151  (the same text)")
        assert api.answers("/docs")
