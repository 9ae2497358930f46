"""From stored numbers to physical ones: `(stored * gain + offset) / divisor`, and NaN for no data."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from unicone._core.arrays import Bools, Floats
from unicone._core.records import record
from unicone.io.locations import Location

_NO_DATA_ATTRIBUTES = ("_FillValue", "missing_value", "Data_Ignore_Value", "data_ignore_value", "nodata")
# Within this range, scaling cannot take 16-bit integers out of single precision's range.
_MODERATE = 1e20
_ENORMOUS = 1e30


@record
class Calibration:
    """`gain` and `offset` have one entry for all bands or one for each, and `good` one for each."""

    no_data: tuple[float, ...] = ()
    gain: Floats | None = None
    offset: Floats | None = None
    divisor: float = 1.0
    good: Bools | None = None

    @property
    def changes_values(self) -> bool:
        return bool(self.no_data) or self.divisor != 1 or not (self.gain is self.offset is self.good is None)

    def dtype_for(self, stored: np.dtype[Any]) -> np.dtype[Any]:
        """float32 where it keeps all the stored digits. An offset could cancel some."""
        factors = np.abs([self.divisor, *([] if self.gain is None else self.gain[self.gain != 0])])
        moderate = factors.min() > 1 / _MODERATE and factors.max() < _MODERATE
        single = np.can_cast(stored, np.float32) and self.offset is None and moderate
        return np.dtype(np.float32 if single else np.float64)

    def apply(self, stored: np.ndarray, out: np.ndarray, bands: slice = slice(None)) -> None:
        """Fills `out`, which may be `stored` itself. Both have the bands first."""
        marks = [_equal(stored, value) for value in _representable(self.no_data, stored.dtype)]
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


def calibrate(
    location: Location,
    no_data: Any = (),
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
    if np.allclose(gain * divisor[0], 1, rtol=1e-6, atol=0) and divisor[0] != 1:
        divisor = np.ones(1)
    return Calibration(
        tuple({value for value in np.ravel(no_data).tolist() if value == value}),
        _unless_all(gain, 1),
        _unless_all(offset, 0),
        float(divisor[0]),
        None if good is None or np.all(good) else np.asarray(good) != 0,
    )


def from_attributes(location: Location, attrs: Mapping[str, Any], good: Any = None) -> Calibration:
    """By the CF conventions, and NEON's, whose `Scale_Factor` divides."""
    try:
        no_data = [float(value) for key in _NO_DATA_ATTRIBUTES for value in np.ravel(attrs.get(key, []))]
        gain, offset = attrs.get("scale_factor", 1), attrs.get("add_offset", 0)
        terms = [np.asarray(term, np.float64).item() for term in (gain, offset, attrs.get("Scale_Factor", 1))]
    except (TypeError, ValueError) as error:
        raise location.error("its no-data value, scale factor or offset is not a single number") from error
    return calibrate(location, no_data, *terms, good=good)


def _equal(stored: np.ndarray, mark: Any) -> Bools:
    """A mark such as -3.4e38 is rounded one way in the header and another in the data."""
    if abs(float(mark)) < _ENORMOUS:
        return stored == mark
    return stored <= mark * 0.999 if mark < 0 else stored >= mark * 0.999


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
