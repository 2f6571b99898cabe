import shutil
import subprocess
import sys
from pathlib import Path

import kubernetes_validate
import pytest
import yaml

from nearkin.settings import Settings

DEPLOY = Path(__file__).parents[2] / "deploy"


@pytest.mark.parametrize("name", yaml.safe_load((DEPLOY / "kubernetes/kustomization.yaml").read_text())["resources"])
def test_the_manifests_fit_the_kubernetes_schemas_and_name_real_settings(name):
    for resource in yaml.safe_load_all((DEPLOY / "kubernetes" / name).read_text()):
        kubernetes_validate.validate(resource, "1.32", strict=True)
        for container in resource["spec"].get("template", {}).get("spec", {}).get("containers", []):
            settings = {each["name"].lower() for each in container["env"] if each["name"].startswith("NEARKIN_")}
            assert settings <= {f"nearkin_{field}" for field in Settings.model_fields}


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="This machine has no systemd")
@pytest.mark.parametrize("unit", sorted((DEPLOY / "systemd").iterdir()), ids=lambda path: path.name)
def test_systemd_accepts_the_units(unit, tmp_path):
    (tmp_path / unit.name).write_text(unit.read_text().replace("/opt/nearkin/bin/nearkin", sys.executable))
    checked = subprocess.run(["systemd-analyze", "verify", tmp_path / unit.name], capture_output=True, text=True)
    assert checked.returncode == 0
    assert unit.name not in checked.stderr
