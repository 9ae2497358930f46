"""The signs of too high a rank: components that vanish, repeat, or only mix the others."""

from typing import Any

import numpy as np

from unicone._core import checks
from unicone._core.arrays import Floats
from unicone._core.columns import column_norms
from unicone.factor.metrics import abundances_of, directions, divided, spectral_angles

# Spectra repeat if the angle between them is within a few times the relative error, and these bounds.
_ANGLE_PER_ERROR, _REPEAT_ANGLES = 4, (0.02, 0.1)
_NEGLIGIBLE_SHARES = (1e-6, 0.02)


def diagnose_components(W: Any, H: Any, relative_error: float = 0.0) -> tuple[str, ...]:
    """Says which components the factorization could do without, numbered from 1.

    Parameters
    ----------
    W, H : array_like, (m, r) and (r, n)
        Factors from anywhere. Columns of H with NaN are left out.
    relative_error : float
        The error of the fit. A component that adds no more than one direction of that error is not needed.

    Returns
    -------
    tuple of str
        A sentence for each kind of fault found: vanishing, repeating, or mixing the others. Empty if every
        component has a part of its own.

    Examples
    --------
    >>> from unicone import diagnose_components
    >>> from unicone.synthetic import smooth_spectra, sparse_abundances
    >>> W, H = smooth_spectra(40, 3), sparse_abundances(3, 200, 2)
    >>> len(diagnose_components(W, H)), len(diagnose_components(W[:, [0, 1, 1]], H))
    (0, 1)
    """
    W, H = checks.finite_matrix("W", W), checks.matrix("H", H)
    H = H.toarray() if checks.is_sparse(H) else H
    H = abundances_of("H", H[:, ~np.isnan(H).any(axis=0)], W)
    error = checks.number("relative_error", relative_error)
    (m, r), n = W.shape, H.shape[1]
    if r < 2 or m == 0 or n == 0:
        return ()
    shares = column_norms(W) * column_norms(H.T)
    shares = divided(shares, column_norms(shares[:, None]))
    spectra, angles = directions(W), spectral_angles(W, W)
    # The strongest direction of white noise as large as the error.
    negligible = float(np.clip(error * (m**-0.5 + n**-0.5), *_NEGLIGIBLE_SHARES))
    # With more components than rows, the spectra are dependent by design.
    needed = _product_rank(spectra, directions(H.T) * shares, negligible) if r <= m else r
    kept, vanishing, twins, mixing = list(range(r)), [], {}, []
    for component in np.argsort(shares, kind="stable")[:-1].tolist():
        twin = min((other for other in kept if other != component), key=angles[component].__getitem__)
        if shares[component] <= negligible / 2:
            vanishing.append(component)
        elif angles[component, twin] < np.clip(_ANGLE_PER_ERROR * error, *_REPEAT_ANGLES):
            twins[component] = twin
        else:
            continue
        kept.remove(component)
    while len(kept) > max(needed, 1):
        mixing.append(kept.pop(int(np.argmin(_distances_from_others(spectra[:, kept])))))
    findings = []
    if vanishing:
        carried = column_norms(shares[vanishing, None])[0]
        findings.append(f"{_subject(vanishing, 'vanishes', 'vanish')}, with {carried:.2%} of the fit")
    if twins:
        pairs = [
            f"{component + 1} repeats component {twin + 1} ({angles[component, twin]:.3f} rad apart)"
            for component, twin in sorted(twins.items())
        ]
        findings.append(f"Component {_listed(pairs)}")
    if mixing:
        findings.append(
            _subject(mixing, "nearly repeats a combination", "nearly repeat combinations") + " of the others"
        )
    return tuple(f"{finding}, so the rank may be too high." for finding in findings)


def _subject(components: list[int], singular: str, plural: str) -> str:
    numbers = _listed([str(component + 1) for component in sorted(components)])
    return f"Component {numbers} {singular}" if len(components) == 1 else f"Components {numbers} {plural}"


def _listed(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def _product_rank(A: Floats, B: Floats, negligible: float) -> int:
    """The number of singular values of `A B'` that are more than a negligible share of its norm."""
    left, right = (np.asarray(np.linalg.qr(factor, mode="r")) for factor in (A, B))
    values = np.linalg.svdvals(left @ right.T)
    return int(np.sum(values > negligible * np.linalg.norm(values)))


def _distances_from_others(spectra: Floats) -> Floats:
    """Of each unit spectrum, from the span of the others."""
    gram = spectra.T @ spectra
    return np.linalg.inv(gram + 1e-12 * np.eye(len(gram))).diagonal() ** -0.5
