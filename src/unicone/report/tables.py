"""The report's tables, as columns of text under their headings."""

import numpy as np

from unicone import io
from unicone.io.frames import on_grid
from unicone.report import words
from unicone.report.view import View

_STRONGEST = 3


def components(view: View) -> dict[str, list[str]]:
    """What was found or is present, and how surely."""
    result, listed = view.result, view.listed
    numbers = result.factors.used[listed]
    columns = {
        "component": [view.names[index] for index in listed],
        "share": [words.percent(share) for share in view.shares[listed]],
    }
    if (trust := result.trust) is not None and trust.radius.size:
        columns["true shape likely within"] = [
            f"{radius:.2g} rad ({np.degrees(radius):.2g}\N{DEGREE SIGN})" + ", weak" * (number in trust.weak)
            if radius
            else "known"
            for number, radius in zip(numbers, trust.radius[numbers], strict=True)
        ]
    if (findings := result.findings) is not None:
        for title, texts in (
            (f"{view.noun}s with it", map(words.percent, findings.frequency)),
            ("probability", map(_probability, findings.probability)),
        ):
            by_number = dict(zip(findings.shortlist, texts, strict=True))
            columns[title] = [by_number.get(number, "") for number in numbers]
        twins = [
            [
                f"{result.materials[x.component]} ({_probability(x.probability)})"
                for x in findings.lookalikes
                if x.of == number
            ]
            for number in numbers
        ]
        if any(twins):
            columns["could instead be"] = [words.listing(names, 3) for names in twins]
    if (nearest := result.nearest) is not None:
        columns["nearest in the library"] = [
            ", ".join(
                f"{name} ({angle:.2g} rad)"
                for name, angle in zip(nearest.names[k], nearest.angles[k], strict=True)
            )
            for k in numbers
        ]
    if view.is_blind and not view.is_image and (bands := view.bands.names) is not None:
        signal, title = view.signal, "strongest bands"
        if view.has_uneven_bands:
            signal = signal / np.maximum(signal.sum(axis=1, keepdims=True), np.finfo(float).tiny)
            title = "accounts most for"
        strongest = np.argsort(-signal[:, listed], axis=0, kind="stable")[:_STRONGEST]
        columns[title] = [", ".join(bands[band] for band in column) for column in strongest.T]
    return columns


def classes(view: View) -> dict[str, list[str]]:
    if (cover := view.result.cover_by_class) is None:
        return {}
    columns = {
        "class": list(cover.classes),
        "cover": [words.percent(share) for share in view.summary["cover"].values()],
        f"area in {view.noun}s": [f"{area:,.1f}" for area in cover.areas],
    }
    if view.is_image and (areas := io.pixel_areas(view.result.frame)) is not None:
        layers = on_grid(view.result.frame, cover.fractions)
        columns["hectares"] = [f"{np.nansum(layer * areas) / 1e4:,.2f}" for layer in layers]
    if cover.deviations is not None:
        deviations = view.layers("cover_deviations").reshape(len(cover.classes), -1)
        typical = np.nansum(deviations, axis=1) / max(np.count_nonzero(~np.isnan(deviations[0])), 1)
        columns[f"mean deviation in a {view.noun}"] = [
            f"{100 * deviation:.1f} points" for deviation in typical
        ]
    return columns


def _probability(chance: float) -> str:
    return "over 0.99" if chance > 0.99 else "under 0.01" if chance < 0.01 else f"{chance:.2f}"
