"""Labels, indexes and numbers as strict JSON.

What JSON has no form for becomes an object with a ``"$type"``, from the fixed list below.
"""

import datetime as dt
import json
import math
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd


def dumps(value: Any) -> str:
    """JSON text for a value. A label of any type not listed here is kept as its text."""
    return json.dumps(_plain(value), allow_nan=False)


def loads(text: str) -> Any:
    """Undo `dumps`. Arrays come back as lists."""
    return json.loads(text, object_hook=_typed)


def _tagged(kind: str, *arguments: Any) -> dict[str, Any]:
    return {"$type": kind, "of": _plain(list(arguments))}


def _plain(value: Any) -> Any:
    match value:
        case None | bool() | int() | str():
            return value
        case float():
            return value if math.isfinite(value) else _tagged("float", str(value))
        case np.ndarray() | np.number() | np.bool_():
            return _plain(value.tolist())
        case list():
            return [_plain(item) for item in value]
        case Mapping():
            return {key: _plain(item) for key, item in value.items()}
        case tuple():
            return _tagged("tuple", *value)
        case pd.Index():
            return _index(value)
    return None if value is pd.NA or value is pd.NaT else _label(value)


def _label(value: Any) -> Any:
    match value:
        case dt.datetime():
            return _tagged("timestamp", value.isoformat())
        case dt.date():
            return _tagged("date", value.isoformat())
        case dt.time():
            return _tagged("time", value.isoformat())
        case dt.timedelta():
            return _tagged("timedelta", pd.Timedelta(value).value)
        case pd.Period():
            return _tagged("period", value.ordinal, value.freqstr)
        case pd.Interval():
            return _tagged("interval", value.left, value.right, value.closed)
        case Decimal():
            return _tagged("decimal", str(value))
    return str(value)


def _index(index: pd.Index) -> dict[str, Any]:
    match index:
        case pd.RangeIndex():
            return _tagged("range", index.name, index.start, index.stop, index.step)
        case pd.MultiIndex():
            return _tagged("levels", *map(index.get_level_values, range(index.nlevels)))
        case pd.DatetimeIndex():
            return _tagged("times", index.name, index.asi8, index.unit, _zone(index))
    return _tagged("index", index.name, index.tolist())


def _zone(index: pd.DatetimeIndex) -> str | None:
    """A time zone's name, or its offset at the first time if it has none."""
    if index.tz is None:
        return None
    name = getattr(index.tz, "key", None) or getattr(index.tz, "zone", None)
    return name or str(dt.timezone(index.min().utcoffset()))


def _times(name: Any, ticks: list[int], unit: str, zone: str | None) -> pd.DatetimeIndex:
    times = pd.DatetimeIndex(np.array(ticks, np.int64).view(f"M8[{unit}]"), name=name)
    return times.tz_localize("UTC").tz_convert(zone) if zone else times


TYPES: dict[str, Callable[..., Any]] = {
    "float": float,
    "tuple": lambda *items: items,
    "timestamp": pd.Timestamp,
    "date": dt.date.fromisoformat,
    "time": dt.time.fromisoformat,
    "timedelta": pd.Timedelta,
    "period": lambda ordinal, frequency: pd.Period(ordinal=ordinal, freq=frequency),
    "interval": pd.Interval,
    "decimal": Decimal,
    "range": lambda name, *ends: pd.RangeIndex(*ends, name=name),
    "levels": lambda *levels: pd.MultiIndex.from_arrays(levels),
    "times": _times,
    "index": lambda name, labels: pd.Index(labels, name=name, tupleize_cols=False),
}


def _typed(entry: dict[str, Any]) -> Any:
    return TYPES[entry["$type"]](*entry["of"]) if "$type" in entry else entry
