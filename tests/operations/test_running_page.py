"""The docs keep up with the settings."""

import re

from nearkin.settings import Settings
from tests.operations.processes import ROOT


def test_the_table_has_every_setting_and_its_default():
    page = "".join((ROOT / "docs" / name).read_text() for name in ("running.md", "limits.md"))
    shown = dict(re.findall(r"^\| `NEARKIN_(\w+)` \| (.*?) \|", page, re.MULTILINE))
    assert set(shown) == {name.upper() for name in Settings.model_fields}
    for name, field in Settings.model_fields.items():
        if isinstance(field.default, int | float):
            assert float(shown[name.upper()].split()[0]) == field.default, name
