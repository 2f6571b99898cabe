"""Redis as operators run it: behind a password and TLS, or behind Sentinel."""

import shutil
import subprocess
from contextlib import ExitStack, contextmanager, suppress

from redis import Redis, RedisError

from tests.service import eventually, free_port, nearkin, running_api, running_worker


@contextmanager
def server(folder, lines, *flags):
    folder.mkdir()
    (folder / "server.conf").write_text("\n".join(["bind 127.0.0.1", f"dir {folder}", *lines]))
    program = shutil.which("redis-server") or "valkey-server"
    with subprocess.Popen([program, folder / "server.conf", *flags], stdout=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def test_a_password_and_tls(kernels, tmp_path):
    port, key, certificate = free_port(), tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tls = [f"tls-port {port}", f"tls-key-file {key}", f"tls-cert-file {certificate}", "tls-auth-clients no"]
    untrusting = f"rediss://:p%40ss@127.0.0.1:{port}/3"
    url = f"{untrusting}?ssl_ca_certs={certificate}"
    with server(tmp_path / "redis", ["port 0", "requirepass p@ss", *tls]):
        with running_worker(url, 1, 1), running_api(url) as api:
            assert len(api.rows(api.run("neighbors", ["a", "b"]))) == 2
        for wrong, mention in ((untrusting, "certificate is not trusted"), (url.replace("/3?", "/99?"), "no database")):
            ran = nearkin("api", "--port", free_port(), redis_url=wrong)
            assert (ran.returncode, mention in ran.stderr, "p%40ss" in ran.stderr) == (1, True, False)


def test_work_goes_on_after_sentinel_fails_over(kernels, tmp_path):
    first, second, watcher = free_port(), free_port(), free_port()
    secured = ["requirepass pass", "masterauth pass", "repl-diskless-sync-delay 0"]
    watching = [f"sentinel monitor Main 127.0.0.1 {first} 1", "sentinel auth-pass Main pass"]
    settings = {"redis_sentinels": f"127.0.0.1:{watcher}", "sentinel_password": "other", "lease_seconds": 1}
    with ExitStack() as stack:
        master = stack.enter_context(server(tmp_path / "first", [f"port {first}", *secured]))
        stack.enter_context(server(tmp_path / "second", [f"port {second}", f"replicaof 127.0.0.1 {first}", *secured]))
        direct = stack.enter_context(Redis("127.0.0.1", first, password="pass"))

        def is_replicated():
            with suppress(RedisError):
                return direct.set("mark", 1) and direct.wait(1, 100)

        eventually(is_replicated)
        lines = [f"port {watcher}", "requirepass other", *watching, "sentinel down-after-milliseconds Main 1000"]
        stack.enter_context(server(tmp_path / "sentinel", lines, "--sentinel"))
        stack.enter_context(running_worker("redis://:pass@Main/1", 1, 1, **settings))
        api = stack.enter_context(running_api("redis://:pass@Main/1", **settings))
        api.write("news", [{"id": 1, "text": "red"}, {"id": 2, "text": "red"}])
        api.run("neighbors", collection="news")
        assert api.post("/v1/collections/news/similar", json={"id": 1}).status_code == 200

        eventually(is_replicated)
        master.kill()
        eventually(lambda: api.answers("/readyz"))
        assert api.rows(api.run("duplicates", collection="news"))[1]["duplicate_of"] == 1
        assert api.post("/v1/collections/news/similar", json={"id": 1}).json() == {"results": [{"id": 2, "score": 1}]}
