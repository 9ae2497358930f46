"""A result in words, the same on the terminal, in the report and in a notebook."""

import textwrap
from typing import Any

_HEADLINES = {
    "unique": "Proved: this fit has no other minimum-volume factorization",
    "not_unique": "Proved: another factorization fits just as well",
    "not_minimal": "Proved: a factorization of smaller volume exists",
    "unknown": "Uniqueness is not established",
}
_LIBRARY_HEADLINES = _HEADLINES | {
    "unique": "Proved: no other abundances give the same fitted values",
    "not_unique": "Proved: other abundances fit just as well",
}
_NAMES_WIDTH = 60


def headline(summary: dict[str, Any]) -> str:
    """The verdict, unless it was a foregone conclusion: then the fit is what there is to go on."""
    if summary["by_construction"]:
        return f"The fit leaves an error of {percent(summary['relative_error'])}"
    return (_LIBRARY_HEADLINES if "library" in summary["settings"] else _HEADLINES)[
        summary["identifiability"]
    ]


def facts(summary: dict[str, Any]) -> dict[str, str]:
    unit = "pixel" if len(summary["shape"]) == 2 else "sample"
    masked = f", {summary['masked_pixels']:,} masked" if summary["masked_pixels"] else ""
    size = " x ".join(f"{side:,}" for side in summary["shape"])
    if "library" in summary["settings"]:
        names = textwrap.shorten(", ".join(summary["materials"]), _NAMES_WIDTH, placeholder=" ...")
        origin = f"from the library ({names})"
    else:
        origin = f"found by the method {summary['method']!r}"
    proof = "proved optimal" if summary["optimal"] else f"not proved optimal (gap {summary['gap']:.3g})"
    foregone = " (by construction)" if summary["by_construction"] else ""
    lines = {
        "data": f"{summary['bands']} bands, {size} {unit}s{masked}",
        "endmembers": f"{summary['rank']} {origin}",
        "relative error": percent(summary["relative_error"]),
        "abundances": f"{summary['mean_per_pixel']:.3g} materials a {unit} on average, {proof}",
        "SSC": summary["ssc"] and summary["ssc"] + foregone,
        "identifiability": summary["identifiability"] + foregone * (summary["identifiability"] == "unique"),
    }
    return {name: text for name, text in lines.items() if text}


def percent(fraction: float) -> str:
    return f"{100 * fraction:.4g}%"
