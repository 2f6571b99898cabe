"""Runs the examples in the README and the docs, each page against the service, in order."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.service import ok
from tests.stand_in import stand_in

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```\n+", re.DOTALL | re.MULTILINE)
MARK = "=== next example ==="


class Shown(str):
    """A number as a page shows it. It matches to that many decimals."""


def matches(actual, shown):
    if shown == "...":
        return True
    if isinstance(shown, Shown):
        return isinstance(actual, int | float) and abs(actual - float(shown)) <= 0.5 / 10 ** len(
            shown.partition(".")[2]
        )
    if isinstance(shown, dict):
        return isinstance(actual, dict) and all(key in actual and matches(actual[key], shown[key]) for key in shown)
    if isinstance(shown, list) and isinstance(actual, list):
        enough = len(actual) >= len(shown) - 1 if shown[-1:] == ["..."] else len(actual) == len(shown)
        return enough and all(map(matches, actual, shown))
    return actual == shown


def values_in(text, **options):
    decoder, values = json.JSONDecoder(**options), []
    while text := text.lstrip():
        value, end = decoder.raw_decode(text)
        values.append(value)
        text = text[end:]
    return values


def examples(page, language):
    """Each block, with the JSON block that follows it at once, if any."""
    blocks = list(BLOCK.finditer(page.read_text()))
    for block, following in zip(blocks, [*blocks[1:], None], strict=False):
        if block[1] == language:
            yield (
                block[2],
                following[2] if following and following[1] == "json" and following.start() == block.end() else None,
            )


def execute(program, script, api, folder):
    for kind in ("collections", "models"):
        for each in ok(api.get(f"/v1/{kind}"))[kind]:
            api.delete(f"/v1/{kind}/{each['name']}")
    script = script.replace("127.0.0.1:8000", f"127.0.0.1:{api.port}")
    with stand_in() as nearkin:
        path = os.pathsep.join(map(str, [nearkin.parent, Path(sys.executable).parent, os.environ["PATH"]]))
        environment = os.environ | {"PATH": path, "XDG_DATA_HOME": str(folder), "no_proxy": "127.0.0.1"}
        ran = subprocess.run([*program, script], cwd=folder, env=environment, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    return ran.stdout


@pytest.mark.parametrize("page", [page for page in PAGES if any(examples(page, "sh"))], ids=lambda page: page.name)
def test_shell_examples(api, page, tmp_path):
    found = list(examples(page, "sh"))
    script = 'curl() { command curl --silent --show-error "$@"; }\n' + f"\necho '{MARK}'\n".join(
        code for code, _ in found
    )
    outputs = execute(["bash", "-eo", "pipefail", "-c"], script, api, tmp_path).split(MARK)
    for (code, shown), output in zip(found, outputs, strict=True):
        if shown:
            assert matches(values_in(output), values_in(shown, parse_float=Shown)), f"{code}\n{output}"
        else:
            assert "urn:nearkin:problem" not in output, f"{code}\n{output}"


@pytest.mark.parametrize("page", [page for page in PAGES if any(examples(page, "python"))], ids=lambda page: page.name)
def test_python_examples(api, page, tmp_path):
    script = "\n".join(code for code, _ in examples(page, "python")) + f"\nprint({MARK!r})"
    assert MARK in execute([sys.executable, "-c"], script, api, tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []
