"""Writes dates and times in the form of ISO 8601."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_TICKS_A_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_DAY_SECONDS = 24 * 3600
_LAST_SECOND = 20_000 * 365 * _DAY_SECONDS
"""Databases write "infinity" as the last time that the type holds, which is far beyond what Arrow can spell."""


def iso_texts(values: pa.Array) -> pa.Array:
    """A fraction of a second has six digits or, where it needs them, nine. A whole second has none."""
    kind = values.type
    ticks = values.view(pa.int32() if kind.bit_width == 32 else pa.int64()).cast(pa.int64()).fill_null(0).to_numpy()
    unit = getattr(kind, "unit", "ms")
    last = _LAST_SECOND // _DAY_SECONDS if kind == pa.date32() else min(_LAST_SECOND * _TICKS_A_SECOND[unit], 2**63 - 2)
    is_endless = (ticks > last) | (ticks < -last)
    if is_endless.any():
        finite = iso_texts(values.take(pa.array(np.arange(len(values)), mask=is_endless)))
        return pc.if_else(is_endless, pa.array(np.where(ticks > 0, "infinity", "-infinity"), finite.type), finite)
    if pa.types.is_date(kind):
        return values.cast(pa.large_string())

    unit = "s" if not (ticks % _TICKS_A_SECOND[unit]).any() else "ns" if unit == "ns" else "us"
    if pa.types.is_timestamp(kind):
        texts = pc.replace_substring(values.cast(pa.timestamp(unit, kind.tz)).cast(pa.large_string()), " ", "T")
    else:
        texts = values.cast(pa.time32(unit) if unit == "s" else pa.time64(unit)).cast(pa.large_string())
    if unit != "s":
        texts = pc.replace_substring_regex(texts, r"(?:\.0+|(\.\d{6})000)([Z+-]|$)", r"\1\2")
    if getattr(kind, "tz", None) not in (None, "UTC"):
        texts = pc.replace_substring(pc.replace_substring_regex(texts, r"([+-]\d\d)(\d\d)$", r"\1:\2"), "+00:00", "Z")
    return texts
