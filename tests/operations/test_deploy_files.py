import shutil
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import kubernetes_validate
import pytest
import yaml
from redis import Redis

from nearkin.settings import Settings
from tests.operations.test_observing import figures
from tests.service import eventually, refused, running_api

DEPLOY = Path(__file__).parents[2] / "deploy"


@pytest.mark.parametrize("name", yaml.safe_load((DEPLOY / "kubernetes/kustomization.yaml").read_text())["resources"])
def test_the_manifests_fit_the_kubernetes_schemas_and_name_real_settings(name):
    for resource in yaml.safe_load_all((DEPLOY / "kubernetes" / name).read_text()):
        kubernetes_validate.validate(resource, "1.32", strict=True)
        for container in resource["spec"].get("template", {}).get("spec", {}).get("containers", []):
            settings = {each["name"].lower() for each in container["env"] if each["name"].startswith("NEARKIN_")}
            assert settings <= {f"nearkin_{field}" for field in Settings.model_fields}


def manifest(name):
    return list(yaml.safe_load_all((DEPLOY / "kubernetes" / f"{name}.yaml").read_text()))


def test_all_pods_share_the_storage_and_a_worker_may_finish_its_job():
    (claim,), (settings,) = manifest("storage"), manifest("kustomization")[0]["configMapGenerator"]
    assert claim["spec"]["accessModes"] == ["ReadWriteMany"]
    api, worker = (manifest(name)[0]["spec"]["template"]["spec"] for name in ("api", "worker"))
    for pod in (api, worker):
        (container,) = pod["containers"]
        (volume,) = (each for each in pod["volumes"] if "persistentVolumeClaim" in each)
        (mount,) = (each for each in container["volumeMounts"] if each["name"] == volume["name"])
        assert volume["persistentVolumeClaim"]["claimName"] == claim["metadata"]["name"]
        assert container["envFrom"] == [{"configMapRef": {"name": settings["name"]}}]
        assert settings["literals"][0].startswith(f"NEARKIN_STORAGE_URL=file://{mount['mountPath']}/")
    assert worker["terminationGracePeriodSeconds"] >= Settings.model_fields["max_job_seconds"].default


def test_the_api_passes_its_probes_with_no_worker_and_a_job_that_waits_or_runs_counts_for_one(redis_url):
    container, scaler = manifest("api")[0]["spec"]["template"]["spec"]["containers"][0], manifest("worker")[1]
    metric = scaler["spec"]["metrics"][0]["external"]["metric"]["name"]
    with running_api(redis_url) as api, Redis.from_url(redis_url) as redis:

        def backdate(job, field, seconds, **fields):
            redis.hset(f"nearkin:job:{job['id']}", field, int((time.time() - seconds) * 1000), mapping=fields)

        for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
            eventually(partial(api.answers, container[probe]["httpGet"]["path"]))
        refused(api.get("/readyz"), 503, "unavailable", "No worker")

        small = api.submit("neighbors", ["red fox"])
        assert figures(api)[metric,] == 0
        large = api.submit("neighbors", ["red fox " * 50_000] * 2)
        assert figures(api)[metric,] == 1
        backdate(large, "started_at", 0, status="running")
        assert figures(api)[metric,] == 1
        backdate(small, "created_at", 15)
        assert figures(api)[metric,] == 2
        backdate(large, "started_at", 31, status="running")
        assert figures(api)[metric,] == 5


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="This machine has no systemd")
@pytest.mark.parametrize("unit", sorted((DEPLOY / "systemd").iterdir()), ids=lambda path: path.name)
def test_systemd_accepts_the_units(unit, tmp_path):
    (tmp_path / unit.name).write_text(unit.read_text().replace("/opt/nearkin/bin/nearkin", sys.executable))
    checked = subprocess.run(["systemd-analyze", "verify", tmp_path / unit.name], capture_output=True, text=True)
    assert checked.returncode == 0
    assert unit.name not in checked.stderr
