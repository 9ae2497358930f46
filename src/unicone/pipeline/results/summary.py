"""A result's figures and verdicts as plain data: summary.json, and what `--json` prints."""

from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from unicone.pipeline.results.unmixing import Unmixing

_MOST_OUTLIERS = 100


def summarise(result: "Unmixing") -> dict[str, Any]:
    claim, trust, rows = result.identifiability, result.trust, result.factors.rows
    pixels = int(np.count_nonzero(result.valid))
    masked = rows.shape[1] - pixels
    nonzeros = int(np.count_nonzero(rows)) - masked * len(rows)
    summary = {
        "source": result.settings.source,
        "rank": len(result.materials),
        "materials": list(result.materials),
        "trust": trust and trust.grade.value,
        "radius": trust.radius.tolist() if trust is not None and trust.radius.size else None,
        "trust_sentence": trust and trust.sentence,
        "bands": len(result.factors.W),
        "shape": list(result.frame.shape[1:]),
        "pixels": pixels,
        "masked_pixels": masked,
        "method": result.method,
        "noise": result.noise and result.noise.describe(),
        "relative_error": result.relative_error,
        "chi_square": result.chi_square,
        "outliers": [] if result.outliers is None else result.outliers[:_MOST_OUTLIERS].tolist(),
        "nonzeros": nonzeros,
        "mean_per_pixel": nonzeros / max(pixels, 1),
        "optimal": result.optimal,
        "gap": result.gap,
        "ssc": None if claim.ssc is None else claim.ssc.verdict.value,
        "identifiability": claim.verdict.value,
        "by_construction": claim.by_construction,
        "sentence": claim.sentence,
        "notes": list(result.notes),
        "settings": result.settings.chosen(),
    }
    if (findings := result.findings) is not None:
        summary["shortlist"] = [result.materials[index] for index in findings.shortlist]
        summary["unexplained"] = len(findings.unexplained)
    if (cover := result.cover_by_class) is not None:
        summary["cover"] = dict(zip(cover.classes, cover.area_shares.tolist(), strict=True))
    if result.nearest is not None:
        summary["nearest"] = list(result.nearest.labels())
    return summary
