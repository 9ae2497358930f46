"""Uncertainties, counts, gaps and chromatograms, through `unmix` with its defaults."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
from scipy.stats import exponnorm

import unicone
from benchmarks import peers, scenes
from benchmarks.harness import SHARED, THREADS, Row, Timing, measure, versus
from unicone.factor import bootstrap_profiles, compare_factors, minvol_nmf, spectral_angles
from unicone.synthetic import add_noise, smooth_spectra, sparse_abundances

# The files, their separator, and the least chi-square of three runs of ESAT.
AIR = {
    "Baltimore": ("Dataset-Baltimore_{}.txt", "\t", 18_022),
    "St. Louis": ("Dataset-StLouis-{}.csv", ",", 6_591),
}
RESAMPLES, PEER_RESAMPLES = 20, 4

unmix = partial(unicone.unmix, n_jobs=THREADS)


def angle(W, truth):
    return compare_factors(W, truth).mean_angle


def bench_air_quality():
    for name, (file, separator, reference) in AIR.items():
        X, deviations = (
            pd.read_csv(SHARED / "data/pmf" / file.format(part), sep=separator, index_col=0)
            .dropna()
            .to_numpy()
            .T
            for part in ("con", "unc")
        )
        whole = measure(partial(unmix, X, rank=6, noise=deviations))
        alone = measure(partial(minvol_nmf, X, 6, noise=deviations, n_jobs=THREADS))
        options = {"noise": deviations, "resamples": RESAMPLES, "block": 10, "n_jobs": THREADS}
        resampled = measure(partial(bootstrap_profiles, X, whole.value.W, **options))
        case, chi_square = f"{name}, r=6, with uncertainties", whole.value.chi_square
        note = f"{chi_square:,.0f}"
        yield Row("unmix", case, target=f"chi-square {reference:,}", met=chi_square <= reference, note=note)
        peer = peers.esat(X, deviations, 6, PEER_RESAMPLES)
        for call, text, ours, theirs in (
            ("unmix", case, whole, 0),
            ("minvol_nmf", case, alone, 0),
            ("bootstrap_profiles", f"{name}, {RESAMPLES} resamples", resampled, 1),
        ):
            if peer is None:
                yield Row(call, text, ours, note=peers.ESAT_ABSENT)
            elif theirs:
                scaled, note = (
                    Timing(peer[1].seconds * RESAMPLES / PEER_RESAMPLES),
                    f"peer scaled from {PEER_RESAMPLES}",
                )
                yield versus(call, text, ours, "ESAT Bootstrap", scaled, ratio=10, note=note)
            else:
                note = f"chi-square {ours.value.chi_square:,.0f}; peer {peer[0].value:,.0f}"
                yield versus(call, text, ours, "ESAT, 3 runs", peer[0], ratio=10, note=note)


def cohorts():
    """Each cancer type's catalogue, its number of signatures, and those in five tumours or more."""
    folder = SHARED / "data/signatures/SBS"
    catalogue = pd.read_csv(folder / "ground.truth.syn.catalog.csv", index_col=[0, 1])
    signatures = pd.read_csv(folder / "ground.truth.sigs.csv", index_col=[0, 1])
    exposures = pd.read_csv(folder / "ground.truth.syn.exposures.csv", index_col=0)
    kinds = catalogue.columns.str.split("::").str[0]
    for kind in kinds.unique():
        tumours = (exposures.loc[:, kinds == kind] > 0).sum(axis=1)
        common = signatures[tumours.index[tumours >= 5]].to_numpy()
        yield catalogue.loc[:, kinds == kind].to_numpy(), int((tumours > 0).sum()), common


def generated_cohorts():
    """Overdispersed catalogues of 5 to 10 signatures, drawn at random from COSMIC."""
    cosmic = pd.read_csv(
        SHARED / "data/mutational/COSMIC_v3.4_SBS_GRCh37.txt", sep="\t", index_col=0
    ).to_numpy()
    for rank in range(5, 11):
        rng = np.random.default_rng(300 + rank)
        W = cosmic[:, rng.choice(cosmic.shape[1], rank, replace=False)]
        H = rng.lognormal(6, 1.2, (rank, 120)) * (rng.random((rank, 120)) < rng.uniform(0.1, 1, (rank, 1)))
        yield unicone.NoiseModel.counts(0.03).draw(W @ H[:, H.any(axis=0)], rng), rank, W


def kl_nmf(X, rank):
    from sklearn.decomposition import NMF

    model = NMF(rank, beta_loss="kullback-leibler", solver="mu", max_iter=2000, tol=1e-7, random_state=0)
    with warnings.catch_warnings(action="ignore"):
        model.fit(X.T)
    return model.components_.T


def bench_signatures():
    for case, tables, wanted in (
        ("nine SBS cohorts", cohorts, 65),
        ("six generated cohorts", generated_cohorts, None),
    ):
        tables = list(tables())
        ours = measure(lambda tables=tables: [unmix(X, rank=rank).W for X, rank, _ in tables])
        peer = measure(lambda tables=tables: [kl_nmf(X, rank) for X, rank, _ in tables], once=True)
        found, theirs = (
            sum(
                int((np.cos(spectral_angles(common, W)).max(axis=1) >= 0.9).sum())
                for W, (_, _, common) in zip(timing.value, tables, strict=True)
            )
            for timing in (ours, peer)
        )
        note = f"{found} of {sum(table[2].shape[1] for table in tables)} at a cosine of 0.9; peer {theirs}"
        target, met = f"{wanted or theirs} signatures", found >= (wanted or theirs)
        yield Row("unmix", f"{case}, true rank", ours, "scikit-learn NMF, KL", peer, target, met, note)


def bench_generated_uncertainties():
    angles = []
    for rank in range(3, 9):
        rng = np.random.default_rng(400 + rank)
        units = rng.lognormal(0, 2, (30, 1))
        W = rng.lognormal(0, 1.2, (30, rank))
        mean = units * W @ (rng.lognormal(0, 0.8, (rank, 500)) * (rng.random((rank, 500)) < 0.7))
        deviations = (0.08 * mean + 0.03 * mean.mean(axis=1, keepdims=True)) * rng.choice(
            [1, 1, 1, 8], mean.shape
        )
        X = rng.normal(mean, deviations)
        angles.append([angle(unmix(X, rank=rank, noise=noise).W / units, W) for noise in (deviations, 1.0)])
    weighted, plain = np.mean(angles, axis=0)
    note = f"{weighted:.3f} rad from the truth; {plain:.3f} with equal weights"
    yield Row("unmix", "six generated tables with uncertainties, r=3 to 8", note=note)


def bench_chromatograms():
    file = "mcr/als2004dataset.MAT"
    truth, runs = scenes.variable(file, "spure").T, np.split(scenes.variable(file, "MATRIX").T, 4, axis=1)
    timing = measure(partial(unmix, scenes.variable(file, "m1").T, rank=4))
    degrees = np.degrees(angle(timing.value.W, truth))
    others = ", ".join(f"{np.degrees(angle(unmix(run, rank=4).W, truth)):.1f}" for run in runs[1:])
    note = f"{degrees:.1f} degrees; the three other runs {others}"
    yield Row("unmix", "HPLC m1, r=4", timing, target="7 degrees", met=bool(degrees <= 7), note=note)

    angles = []
    for seed in range(500, 512):
        rng, rank = np.random.default_rng(seed), 3 + seed % 3
        centres = np.cumsum(rng.uniform(1.2, 2.8, rank))
        steps = np.linspace(centres[0] - 4, centres[-1] + 6, 100) - centres[:, None]
        W, H = smooth_spectra(80, rank, seed), exponnorm.pdf(steps, rng.uniform(0.1, 1.2))
        X = add_noise(W @ H, 0.005, seed)
        angles.append([angle(unmix(X, rank=rank).W, W), angle(minvol_nmf(X, rank).W, W)])
    ours, smallest = np.degrees(np.median(angles, axis=0))
    note = f"median {ours:.1f} degrees; minimum volume {smallest:.1f}"
    yield Row("unmix", "12 generated chromatograms with tailing peaks", note=note)


def bench_missing_entries():
    for case, purity in ("with", 1.0), ("without", 0.8):
        angles = []
        for rank in range(3, 9):
            W, H = (
                smooth_spectra(80, rank, 600 + rank),
                sparse_abundances(rank, 3000, (rank + 1) // 2, 600 + rank),
            )
            X = add_noise(W @ H[:, H.max(axis=0) <= purity], 0.02, rank)
            gapped = np.where(np.random.default_rng(rank).random(X.shape) < 0.2, np.nan, X)
            angles.append([angle(unmix(each, rank=rank).W, W) for each in (X, gapped)])
        complete, missing = np.mean(angles, axis=0)
        worst = np.max(np.divide(*np.transpose(angles)[::-1]))
        note = f"{missing:.4f} rad; complete {complete:.4f}; the worst scene {worst:.2f}x"
        case = f"20% missing, six scenes {case} nearly pure samples"
        yield Row("unmix", case, target="2x the angle", met=bool(worst <= 2), note=note)
