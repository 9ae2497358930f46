"""`unmix` with a library: what it finds, how well its probabilities hold, and how fast. One default for all.

`UNICONE_LIBRARY_PEERS` names a Python that has `mesma` and SigProfilerAssignment.
"""

import csv
import os
import subprocess
import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.io

import unicone
from benchmarks.harness import SHARED, Row, Timing, measure
from benchmarks.processes import UNICONE, command
from unicone.synthetic import add_noise, landscape, sparse_abundances

DATA = SHARED / "data"
NO_PEER = "peer skipped: set UNICONE_LIBRARY_PEERS"


def bench_minerals():
    for name, plain, spatial in (("DC1", 21.3, 32), ("DC2", 22.3, 23.5)):
        truth = scipy.io.loadmat(DATA / f"sparse_unmixing/{name}_XT.mat")["XT"]
        shape, truth = truth.shape[1:], truth.reshape(len(truth), -1)
        cube = _noisy(_minerals() @ truth, 30).T.reshape(*shape, -1)
        for least, options in ((plain, {}), (spatial, {"spatial": True})):
            ours = measure(partial(unicone.unmix, cube, library=_minerals(), **options))
            case, found = f"{name}, 30 dB{', spatial' * bool(options)}", _sre(ours.value.H, truth)
            met = found >= least and (bool(options) or ours.seconds <= 2)
            target = f"{least} dB{', 2 s' * (not options)}"
            yield Row("unmix", case, ours, target=target, met=met, note=f"{found:.1f} dB")


def bench_fresh_scenes():
    presence, truths = [], []
    for seed, (count, snr) in enumerate([(4, 20), (8, 25), (6, 30), (12, 30), (20, 40)], 100):
        truth = _some_of(498, sparse_abundances(count, 4000, 3, seed), seed)
        truth *= np.random.default_rng(seed).lognormal(0, 0.2 * (seed % 2), 4000)
        X, there = _noisy(_usgs() @ truth, snr, seed), np.flatnonzero(truth.any(axis=1))
        ours = measure(partial(unicone.unmix, X, library=_usgs()), once=True)
        listed, told = ours.value.findings.shortlist, _sre(unicone.nnls(_usgs()[:, there], X).H, truth[there])
        note = (
            f"{_sre(ours.value.H, truth):.1f} dB (NNLS told the minerals: {told:.1f}); "
            f"{len(np.setdiff1d(there, listed))} missed, {len(np.setdiff1d(listed, there))} false"
        )
        yield Row(
            "unmix", f"{count} of 498 minerals, {snr} dB{', uneven light' * (seed % 2)}", ours, note=note
        )
        presence.append(np.asarray(ours.value.presence).ravel())
        truths.append(truth.ravel())
    yield _calibration("those scenes", presence, truths)
    truth = _some_of(240, landscape(100, 100, bands=3, rank=7, seed=105).H, 105)
    cube = _noisy(_minerals() @ truth, 25).T.reshape(100, 100, -1)
    alone, pooled = (
        _sre(unicone.unmix(cube, library=_minerals(), spatial=s).H, truth) for s in (False, True)
    )
    yield Row("unmix", "patches of 7 minerals, 25 dB", note=f"{alone:.1f} dB, and {pooled:.1f} spatial")


def bench_signatures():
    for kind, listed, least in (("SBS", True, 2.82), ("SBS", False, 2.82), ("DBS", True, 2.79)):
        cohorts = _cohorts(kind, listed)
        # Neither side's time includes loading.
        unicone.unmix(cohorts[0][1].iloc[:, :20], library=cohorts[0][0])
        ours = measure(lambda: [unicone.unmix(X, library=W) for W, X, _ in cohorts], once=True)  # noqa: B023
        truth = pd.concat([truth for *_, truth in cohorts], axis=1)
        score = _score(pd.concat([result.H for result in ours.value], axis=1), truth)
        peer, note = None, f"score {score:.3f}"
        if kind == "SBS" and listed:
            peer = _assignment(cohorts)
            note += f"; {NO_PEER}" if peer is None else f", the peer's {_score(peer.value, truth):.3f}"
        met = score >= least and (peer is None or peer.seconds >= 5 * ours.seconds)
        case = f"{kind} benchmark, {'each type' + chr(39) + 's list' if listed else 'no list'}"
        target, name = f"{least}{', 5x' * bool(peer)}", "SigProfilerAssignment" * bool(peer)
        yield Row("unmix", case, ours, name, peer, target, met, note)
        presence, truth = _aligned(pd.concat([result.presence for result in ours.value], axis=1), truth)
        yield _calibration(case, [presence.ravel()], [truth.ravel()])


def bench_fresh_cohorts():
    W = pd.read_csv(DATA / "mutational/COSMIC_v3.4_SBS_GRCh37.txt", sep="\t", index_col=0).to_numpy()
    rng, found, presence, truths = np.random.default_rng(110), [], [], []
    for dispersion in (0.0, 0.02, 0.0, 0.05):
        held = rng.random((10, 100)) < np.append(1, rng.beta(0.6, 1, 9))[:, None]
        amounts = rng.lognormal(rng.uniform(5, 8, (10, 1)), 0.9, held.shape)
        truths.append(_some_of(W.shape[1], held * amounts, rng))
        result = unicone.unmix(unicone.NoiseModel.counts(dispersion).draw(W @ truths[-1], rng), library=W)
        found.append(result.H)
        presence.append(np.asarray(result.presence).ravel())
    score = _score(pd.DataFrame(np.hstack(found)), pd.DataFrame(np.hstack(truths)))
    yield Row("unmix", "4 generated cohorts, all 86 COSMIC signatures", note=f"score {score:.3f}")
    yield _calibration("those cohorts", presence, [truth.ravel() for truth in truths])


def bench_cover():
    X = pd.read_csv(DATA / "cover/berlin51.csv", index_col=0).to_numpy(float)
    W = unicone.read_library(DATA / "envi_sli/library_berlin.sli").values
    classes = pd.read_csv(DATA / "envi_sli/library_berlin.csv")["level_1"].to_numpy(str)
    parts = pd.read_csv(DATA / "cover/berlin51_truth.csv").to_numpy().T
    truth = pd.DataFrame([parts[:2].sum(0), parts[2:4].sum(0), *parts[4:]], list(dict.fromkeys(classes)))
    # On 51 pixels the time is nearly all in learning, so they are repeated to give the time for a scene too.
    for copies in (1, 100):
        many, wanted = np.tile(X, copies), np.tile(truth, copies)
        ours = measure(partial(unicone.unmix, many, library=W, classes=list(classes)), once=copies > 1)
        error = 100 * np.abs(ours.value.cover_by_class.fractions - wanted).mean()
        with tempfile.TemporaryDirectory() as folder:
            np.savez(f"{folder}/inputs.npz", X=many / 1e4, W=W / 1e4, classes=classes)
            peer, note = _peer("mesma", folder), NO_PEER
            if peer is not None:
                theirs = np.load(f"{folder}/answer.npy")
                theirs /= np.where(theirs.any(axis=0), theirs.sum(axis=0), 1)
                note = f"the peer's {100 * np.abs(theirs - wanted[truth.index.argsort()]).mean():.1f}"
        met = error <= 7.1 and (peer is None or peer.seconds >= 10 * ours.seconds)
        case, note = f"Berlin cover, {many.shape[1]:,} pixels", f"{error:.1f} points; {note}"
        yield Row("unmix", case, ours, "mesma" * bool(peer), peer, "7.1 points, 10x", met, note)


def bench_large_scene():
    """The command, with its report. One of the minerals is in only 5 pixels."""
    with tempfile.TemporaryDirectory() as folder:
        cube, library = Path(folder) / "cube.npy", Path(folder) / "library.npy"
        X = _usgs()[:, ::25] @ sparse_abundances(20, 548 * 548, 3)
        X[:, 77::70_000] = (X[:, 77::70_000] + _usgs()[:, 17, None]) / 2
        np.save(cube, add_noise(X, 0.01).T.reshape(548, 548, -1).astype(np.float32))
        np.save(library, _usgs())
        del X
        for index, limit in enumerate([(), ("--mean-per-pixel", 2.5)]):
            out = Path(folder) / str(index)
            ours = command(UNICONE, "unmix", cube, "--library", library, *limit, "--out", out, repeats=1)
            listed = unicone.load(out).findings.shortlist
            case = f"548 x 548, 498 minerals{', 2.5 a pixel' * bool(limit)}"
            met = ours.seconds <= 20 and ours.peak_mb * 2**20 <= 1e9
            note = f"{len(listed)} listed, 21 there; the rare one {'found' if 17 in listed else 'lost'}"
            yield Row("unicone unmix", case, ours, target="20 s, 1 GB", met=met, note=note)


@cache
def _minerals():
    return scipy.io.loadmat(DATA / "sparse_unmixing/DC1_EE.mat")["EE"]


@cache
def _usgs():
    return scipy.io.loadmat(DATA / "usgs/USGS_1995_Library.mat")["datalib"][:, 3:].astype(float)


def _noisy(X, snr, seed=0):
    return add_noise(X, 10 ** (-snr / 20), seed)


def _some_of(components, H, seed):
    """H on rows of a library that are drawn at random."""
    whole = np.zeros((components, H.shape[1]))
    whole[np.random.default_rng(seed).choice(components, len(H), replace=False)] = H
    return whole


def _sre(H, truth):
    return 20 * np.log10(np.linalg.norm(truth) / np.linalg.norm(H - truth))


def _calibration(case, presence, truths):
    presence, there = np.concatenate(presence), np.concatenate(truths) > 0
    sure = there[presence >= 0.9].mean()
    bins = [(low <= presence) & (presence < high) for low, high in ((0.1, 0.3), (0.3, 0.7), (0.7, 0.9))]
    pairs = [(presence[inside].mean(), there[inside].mean()) for inside in bins]
    met = sure >= 0.9 and all(abs(said - seen) <= 0.15 for said, seen in pairs)
    note = f"{sure:.3f} at 0.9 or more; " + ", ".join(f"{seen:.2f} at {said:.2f}" for said, seen in pairs)
    return Row("presence", case, target="0.9; within 0.15", met=met, note=note)


def _cohorts(kind, listed):
    stem = f"{DATA}/signatures/{kind}/ground.truth."
    W, X = (pd.read_csv(f"{stem}{name}.csv", index_col=[0, 1]) for name in ("sigs", "syn.catalog"))
    for table in (W, X):
        table.index = [f"{b[0]}[{a}]{b[2]}" if kind == "SBS" else f"{a}>{b}" for a, b in table.index]
    truth = pd.read_csv(f"{stem}syn.exposures.csv", index_col=0)
    with open(f"{stem}sig.universe.csv") as file:
        lists = {row[0]: [name for name in row[1:] if name] for row in list(csv.reader(file))[::2]}
    return [
        (W[names] if listed else W, X.filter(like=f"{name}::"), truth.filter(like=f"{name}::"))
        for name, names in lists.items()
    ]


def _aligned(found, truth):
    return (table.fillna(0).to_numpy() for table in found.align(truth))


def _score(found, truth):
    """Jiang, Wu and Rozen's: one less the scaled Manhattan distance, plus precision, plus recall."""
    found, truth = _aligned(found, truth)
    hits, distance = ((found >= 0.5) & (truth > 0)).sum(0), np.abs(found - truth).sum(0) / truth.sum(0)
    return np.mean(1 - distance + hits / np.maximum((found >= 0.5).sum(0), 1) + hits / (truth > 0).sum(0))


def _assignment(cohorts):
    with tempfile.TemporaryDirectory() as name:
        folders = [Path(name) / str(index) for index in range(len(cohorts))]
        for folder, (W, X, _) in zip(folders, cohorts, strict=True):
            folder.mkdir()
            W.sort_index().to_csv(folder / "signatures.txt", sep="\t", index_label="Type")
            X.sort_index().to_csv(folder / "catalogue.txt", sep="\t", index_label="MutationType")
        if (peer := _peer("assignment", name)) is None:
            return None
        files = [next(folder.rglob("*_Activities.txt")) for folder in folders]
        found = pd.concat([pd.read_csv(file, sep="\t", index_col=0).T for file in files], axis=1)
    return Timing(peer.seconds, value=found)


def _peer(name, folder):
    if not (python := os.environ.get("UNICONE_LIBRARY_PEERS")):
        return None
    script = Path(__file__).parents[1] / "library_peers.py"
    done = subprocess.run([python, "-P", script, name, folder], capture_output=True, text=True, check=True)
    return Timing(float(done.stdout.split()[-1]))
