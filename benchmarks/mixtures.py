"""Generated scenes for blind runs: families of abundances, noise and variation, on measured spectra."""

from functools import cache

import numpy as np

from benchmarks import scenes

#: The constants of the default method and of `trust` were chosen on these families, with seeds under 1000.
CALIBRATION = ("pure", "faces", "uniform", "mixed", "one weak", "uneven noise", "varying", "dim", "counts")
#: These were first run after the constants were fixed.
FRESH = ("patches", "pairs", "shaded", "skewed", "shot noise", "drifting", "overdispersed")
_CONCENTRATIONS = {"pure": 0.2, "uniform": 1, "mixed": 4, "uneven noise": 0.4, "shot noise": 0.5}
_LEAST_ANGLE = 0.12


@cache
def _library():
    return scenes.usgs_library()[::2]


def spectra(rank, rng):
    """USGS spectra, no two of them alike."""
    library, chosen = _library(), []
    unit = library / np.linalg.norm(library, axis=0)
    for candidate in rng.permutation(library.shape[1]):
        if len(chosen) < rank and np.all(unit[:, candidate] @ unit[:, chosen] < np.cos(_LEAST_ANGLE)):
            chosen.append(candidate)
    return library[:, chosen]


def abundances(family, rank, n, rng):
    if family == "faces":  # many zeros, and no pure sample
        H = rng.dirichlet(np.ones(rank), 12 * n).T * (rng.random((rank, 12 * n)) < 0.6)
        H = H[:, H.max(axis=0) < 0.75 * H.sum(axis=0)][:, :n]
    elif family == "pairs":
        H = rng.uniform(0.1, 1, (rank, n)) * (rng.random((rank, n)).argsort(axis=0) < 2)
    elif family == "patches":  # the strongest material, blended with those that come close
        relief = rng.standard_normal((rank, n))
        H = np.maximum(relief - relief.max(axis=0) + 1.2, 0)
    elif family == "skewed":
        H = rng.dirichlet(rng.uniform(0.15, 1.2, rank), n).T
    else:
        H = rng.dirichlet(np.full(rank, _CONCENTRATIONS.get(family, 0.25)), n).T
    if family == "one weak":
        H[0] *= 0.15
        H = H[:, H.sum(axis=0) > 0.5]
    H = H / H.sum(axis=0)
    if family == "dim":
        return H * rng.uniform(0.3, 1, n)
    return H * rng.lognormal(0, 0.35, n) if family == "shaded" else H


def mixture(family, rank, n, snr, seed):
    """A scene of about n samples, with noise `snr` dB under the signal. It sets the size of counts too."""
    rng = np.random.default_rng(seed)
    H = abundances(family, rank, n, rng)
    if family in ("counts", "overdispersed"):
        W = rng.dirichlet(np.full(96, 0.4), rank).T
        mean = W @ (H * rng.lognormal(0, 0.6, n)) * 3 * 10 ** (snr / 10)
        mean = mean * rng.gamma(100, 0.01, mean.shape) if family == "overdispersed" else mean
        return scenes.Scene(rng.poisson(mean).astype(float), W, H)
    W = spectra(rank, rng)
    X, position = W @ H, np.linspace(0, 1, len(W))[:, None]
    if family in ("varying", "drifting"):  # each sample has its own smooth variant of each spectrum
        if family == "varying":
            shapes = np.cos(np.pi * position * np.arange(1, 7)) / np.arange(1, 7)
        else:
            shapes = np.maximum(1 - 4 * abs(position - np.linspace(0, 1, 5)), 0)
        size = rng.uniform(0.01, 0.04)
        for spectrum, amounts in zip(W.T, H, strict=True):
            X += spectrum[:, None] * (shapes @ (size * rng.standard_normal((shapes.shape[1], n)) * amounts))
    noise = rng.standard_normal(X.shape)
    if family == "uneven noise":
        noise *= rng.lognormal(0, 0.7, (len(W), 1))
    elif family == "shot noise":
        noise *= np.sqrt(X)
    return scenes.Scene(X + noise * np.linalg.norm(X) / np.linalg.norm(noise) * 10 ** (-snr / 20), W, H)


def sweep(family, count, seed, *, most=100_000):
    """Scenes of ranks 3 to 10, 200 to `most` samples and 20 to 45 dB, each with a description."""
    for index in range(count):
        key = [seed, index, *family.encode()]
        rng = np.random.default_rng(key)
        rank, snr = int(rng.integers(3, 11)), int(rng.integers(20, 46))
        n = round(200 * (most / 200) ** rng.random())
        yield f"{family}, r={rank}, n={n}, {snr} dB", mixture(family, rank, n, snr, [*key, 1])


def is_detectable(scene):
    """Whether the weakest direction of the mixtures is stronger than their variation, and shows in the noise.

    Under the limit of Baik, Ben Arous and Peche, (mn)^(1/4) deviations, singular values show no trace of it.
    The factor of two is the margin that a test needs.
    """
    mean = scene.W @ scene.H
    if np.array_equal(scene.X, scene.X.round()):
        return True
    deviations = (scene.X - mean).std(axis=1, keepdims=True)
    even, rest = mean / deviations, (scene.X - mean) / deviations
    weakest, strongest = (
        np.linalg.eigvalsh(even @ even.T)[-scene.W.shape[1]],
        np.linalg.eigvalsh(rest @ rest.T)[-1],
    )
    return bool(weakest > max(2 * np.sqrt(mean.size), strongest - (np.sqrt(mean.shape).sum()) ** 2))


def standard(name, seed, snr=30):
    """DC1 or Sim2, with a draw of white noise."""
    if name == "Sim2":
        W = scenes.variable("sparse_unmixing/Sim2_E.mat", "E")
        H = scenes.variable("sparse_unmixing/Sim2_A_true.mat", "A_true").reshape(-1, 6).T
    else:
        H = scenes.variable(f"sparse_unmixing/{name}_XT.mat", "XT").reshape(240, -1)
        W, H = scenes.variable("sparse_unmixing/DC1_EE.mat", "EE")[:, H.any(axis=1)], H[H.any(axis=1)]
    X = W @ H
    noise = np.random.default_rng(seed).standard_normal(X.shape)
    return scenes.Scene(X + noise * np.sqrt(np.mean(X**2)) * 10 ** (-snr / 20), W, H)
