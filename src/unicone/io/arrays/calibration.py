"""From stored numbers to physical ones: `(stored * gain + offset) / divisor`, and NaN for no data."""

import dataclasses
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from unicone._core.arrays import Bools, Floats
from unicone._core.records import record
from unicone.io.locations import Location

#: What NetCDF stores where nothing was written, unless a variable has a `_FillValue`. Bytes have none.
NETCDF_FILL = {"i2": 1 - 2**15, "i4": 1 - 2**31, "i8": 2 - 2**63, "u2": 2**16 - 1, "u4": 2**32 - 1}
NETCDF_FILL |= {"u8": 2**64 - 2, "f4": 15 * 2**119, "f8": 15 * 2**119}

_NO_DATA_ATTRIBUTES = (
    "_FillValue",
    "missing_value",
    "Data_Ignore_Value",
    "data_ignore_value",
    "data ignore value",
    "nodata",
)
_DIVISOR_ATTRIBUTES = ("Scale_Factor", "Scale Factor", "reflectance_scale_factor")
# Within this range, scaling cannot take 16-bit integers out of single precision's range.
_MODERATE = 1e20
_ENORMOUS = 1e30


@record
class Calibration:
    """`gain` and `offset` have one entry for all bands or one for each, and `good` one for each.

    `no_data`, `valid` and `background` are stored numbers. A `background` is no data only where a pixel has
    it in every band. `read_as` is the type that the stored bytes are meant as, if it is not their own.
    """

    no_data: tuple[float, ...] = ()
    gain: Floats | None = None
    offset: Floats | None = None
    divisor: float = 1.0
    good: Bools | None = None
    valid: tuple[float, ...] = ()
    background: tuple[float, ...] = ()
    read_as: np.dtype[Any] | None = None

    @property
    def scales(self) -> bool:
        return self.divisor != 1 or not (self.gain is self.offset is None)

    @property
    def changes_values(self) -> bool:
        return self.scales or bool(self.no_data or self.valid) or not (self.good is self.read_as is None)

    def dtype_for(self, stored: np.dtype[Any]) -> np.dtype[Any]:
        """float32 where it keeps all the stored digits. An offset could cancel some."""
        factors = [self.divisor, *([] if self.gain is None else np.abs(self.gain[self.gain != 0]).tolist())]
        moderate = min(factors) > 1 / _MODERATE and max(factors) < _MODERATE
        single = np.can_cast(stored, np.float32) and self.offset is None and moderate
        return np.dtype(np.float32 if single else np.float64)

    def apply(self, stored: np.ndarray, out: np.ndarray, bands: slice = slice(None)) -> None:
        """Fills `out`, which may be `stored` itself. Both have the bands first."""
        stored = stored if self.read_as is None else stored.view(self.read_as)
        marks = [_equal(stored, value) for value in _representable(self.no_data, stored.dtype)]
        if self.valid:
            marks += [stored < self.valid[0], stored > self.valid[1]]
        with np.errstate(over="ignore", invalid="ignore"):
            if out is not stored:
                out[...] = stored
            for operation, term in ((np.multiply, self.gain), (np.add, self.offset)):
                if term is not None:
                    column = (term if term.size == 1 else term[bands]).astype(out.dtype)
                    operation(out, column.reshape(-1, *[1] * (out.ndim - 1)), out=out)
            if self.divisor != 1:
                out /= self.divisor
        for marked in marks:
            if marked.any():
                np.copyto(out, np.nan, where=marked)
        if self.good is not None:
            for run in np.ma.clump_masked(np.ma.masked_array(self.good[bands], ~self.good[bands])):
                out[run] = np.nan

    def stored(self, values: np.ndarray, bands: Any) -> np.ndarray:
        """The stored numbers that gave these values of these bands, to within rounding."""
        if not self.scales:
            return values
        gain, offset = (
            neutral if term is None else term[bands % term.size]
            for term, neutral in ((self.gain, 1), (self.offset, 0))
        )
        with np.errstate(all="ignore"):
            return (values * np.float64(self.divisor) - offset) / gain


def calibrate(
    location: Location,
    no_data: Iterable[float] = (),
    gain: Any = 1,
    offset: Any = 0,
    divisor: Any = 1,
    *,
    good: Any = None,
) -> Calibration:
    """A calibration without the steps that do nothing."""
    gain, offset, divisor = (np.asarray(term, np.float64).ravel() for term in (gain, offset, divisor))
    if not (np.isfinite(np.concatenate([gain, offset, divisor])).all() and gain.any() and divisor[0] > 0):
        raise location.error("its scale factor, gains or offsets are zero or not finite")
    # Some headers state one scaling twice, as gains and as a scale factor.
    if divisor[0] != 1 and np.allclose(gain * divisor[0], 1, rtol=1e-6, atol=0):
        divisor = np.ones(1)
    return Calibration(
        tuple({value for value in no_data if value == value}),
        _unless_all(gain, 1),
        _unless_all(offset, 0),
        float(divisor[0]),
        None if good is None or np.all(good) else np.asarray(good) != 0,
    )


def from_attributes(
    location: Location, attrs: Mapping[str, Any], dtype: np.dtype[Any], bands: int = 1, good: Any = None
) -> Calibration:
    """By the CF conventions, rioxarray's lists for each band, and NEON's `Scale_Factor`, which divides."""

    def term(keys: tuple[str, ...], neutral: float, sizes: tuple[int, ...] = (1,)) -> Floats:
        found = np.asarray(next((attrs[key] for key in keys if key in attrs), neutral), np.float64)
        if found.size not in sizes:
            raise ValueError(keys)
        return found

    try:
        no_data = [mark for key in _NO_DATA_ATTRIBUTES for mark in _stored_numbers(attrs, key, dtype)]
        listed = bands > 1 and np.shape(attrs.get("scales", 1)) == (bands,)
        gain = term(("scales" if listed else "scale_factor",), 1, (1, bands))
        offset = term(("offsets", "add_offset")[not listed :], 0, (1, bands))
        divisor, valid = term(_DIVISOR_ATTRIBUTES, 1), valid_range(attrs, dtype)
        background = _stored_numbers(attrs, "background_value", dtype)
    except (TypeError, ValueError) as error:
        raise location.error("its no-data value, scale factor or offset is not a single number") from error
    meant = _meant_type(attrs, dtype)
    return dataclasses.replace(
        calibrate(location, no_data, gain, offset, divisor, good=good),
        valid=valid,
        background=tuple(background),
        read_as=None if meant == dtype else meant,
    )


def valid_range(attrs: Mapping[str, Any], dtype: np.dtype[Any]) -> tuple[float, ...]:
    """The least and greatest stored numbers that are data, if the attributes give either."""
    ends = _stored_numbers(attrs, "valid_range", dtype) or [
        *(_stored_numbers(attrs, "valid_min", dtype) or [-np.inf]),
        *(_stored_numbers(attrs, "valid_max", dtype) or [np.inf]),
    ]
    if len(ends) != 2 or not ends[0] < ends[1] or np.isinf(ends).all():
        return ()
    stated = next(attrs[key] for key in ("valid_range", "valid_min", "valid_max") if key in attrs)
    if dtype.kind != "f" and np.asarray(stated).dtype.kind == "f":
        # Against the convention, some files give the range of packed integers unpacked.
        unpacked = np.subtract(ends, attrs.get("add_offset", 0)) / attrs.get("scale_factor", 1)
        ends = np.sort(unpacked).round().tolist()
    return tuple(ends)


def _meant_type(attrs: Mapping[str, Any], dtype: np.dtype[Any]) -> np.dtype[Any]:
    """NetCDF 3 has no unsigned types and marks them so, as do files that were converted from it."""
    mark = attrs.get("_Unsigned", "")
    kind = {"true": "u", "false": "i"}.get((mark.decode() if isinstance(mark, bytes) else str(mark)).lower())
    return np.dtype(dtype.str.replace(dtype.kind, kind)) if kind and dtype.kind in "iu" else dtype


def _stored_numbers(attrs: Mapping[str, Any], key: str, dtype: np.dtype[Any]) -> list[float]:
    """Whole numbers stay exact, and wrap round as the data does if its type is meant as another."""
    if attrs.get(key) is None:
        return []
    numbers = [value if isinstance(value, int) else float(value) for value in np.ravel(attrs[key]).tolist()]
    if (meant := _meant_type(attrs, dtype)) == dtype:
        return numbers
    low, span = np.iinfo(meant).min, 2 ** (8 * meant.itemsize)
    return [(number - low) % span + low for number in numbers]


def _equal(stored: np.ndarray, mark: Any) -> Bools:
    """A mark such as -3.4e38 is rounded one way in the header and another in the data."""
    if abs(float(mark)) < _ENORMOUS or abs(float(mark)) in (np.inf, NETCDF_FILL["f4"]):
        return stored == mark
    with np.errstate(over="ignore"):
        low, high = sorted((mark * 0.999, mark * 1.001))
    return (stored >= low) & (stored <= high)


def _unless_all(term: Floats, neutral: float) -> Floats | None:
    if (term == neutral).all():
        return None
    return term[:1] if (term == term[0]).all() else term


def _representable(values: tuple[float, ...], dtype: np.dtype[Any]) -> list[Any]:
    """No-data values in the stored type. Headers print them in decimal, so floats are rounded to it."""
    found = []
    for value in values:
        with suppress(OverflowError), np.errstate(over="ignore"):
            if dtype.kind == "f" or value % 1 == 0:
                found.append(dtype.type(value if dtype.kind == "f" else int(value)))
    return found
