"""Site keys and origins, as people type them."""

import os

import pytest

from nearkin.cli.environment import read_settings
from nearkin.errors import CannotRun
from nearkin.local.address import require_key_beyond_loopback
from nearkin.local.serve import run_service
from nearkin.settings import Settings

SECRET = "never-to-be-shown"


@pytest.fixture
def read(monkeypatch):
    for name in [name for name in os.environ if name.startswith("NEARKIN_") and name != "NEARKIN_CACHE_DIR"]:
        monkeypatch.delenv(name)

    def read(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(f"NEARKIN_{name.upper()}", value)
        return read_settings(needs_redis=False)

    return read


def test_site_keys(read):
    settings = read(site_keys=f"YQ===news, YQ== = shop, {SECRET}=news,")
    assert (settings.site_keys_for("news"), settings.site_keys_for("shop")) == (["YQ==", SECRET], ["YQ=="])
    assert SECRET not in repr(settings)
    assert Settings(**settings.model_dump(mode="json")) == settings  # as the process that builds an index gets them


@pytest.mark.parametrize("entry", ["{}", "{}==", "=news", "{}=a/b", "{}=*", "{}=news other=shop", "{}=news;other=shop"])
def test_a_bad_site_key_is_pointed_at_and_not_shown(read, entry):
    with pytest.raises(CannotRun, match=r"NEARKIN_SITE_KEYS.*Entry 2 should be KEY=COLLECTION") as raised:
        read(site_keys=f"good=news,{entry.format(SECRET)}")
    assert SECRET not in str(raised.value)


@pytest.mark.parametrize("kind", ["api_keys", "read_keys"])
def test_a_site_key_is_no_other_key(read, kind):
    with pytest.raises(CannotRun, match=f"entry 1 is also in .*NEARKIN_{kind.upper()}") as raised:
        read(site_keys=f"{SECRET}=news", **{kind: f"other,{SECRET}"})
    assert SECRET not in str(raised.value)


def test_origins_are_written_as_browsers_send_them(read):
    typed = "HTTPS://Example.com/, https://a.example:443,http://localhost:3000, http://[::1]:80, capacitor://localhost"
    expected = "https://example.com https://a.example http://localhost:3000 http://[::1] capacitor://localhost"
    assert read(cors_origins=typed).cors_origins == expected.split()


@pytest.mark.parametrize(
    "origin",
    ["a.example", "null", "https://*.example", "https://a.example/blog", "http://a:99999", "https://bücher.example"],
)
def test_what_no_browser_sends_is_refused(read, origin):
    with pytest.raises(CannotRun, match=r"NEARKIN_CORS_ORIGINS.*Entry 1 should"):
        read(cors_origins=origin)


def test_every_origin_needs_a_key_and_a_site_key_is_one(read):
    with pytest.raises(CannotRun, match="NEARKIN_CORS_ORIGINS"):
        require_key_beyond_loopback(read(cors_origins="*"), "127.0.0.1")
    require_key_beyond_loopback(read(cors_origins="*", site_keys="page=news"), "0.0.0.0")


def test_the_demo_needs_more_than_a_site_key(read, tmp_path):
    with pytest.raises(CannotRun, match="NEARKIN_API_KEYS"):
        run_service(read(site_keys="page=news"), "127.0.0.1", 0, tmp_path, demo=True)
