import itertools

import numpy as np
import pytest

from unicone import InputError, check_ssc, verify, write_lp
from unicone.ssc.variants import qp
from unicone.synthetic import sparse_abundances

pyscipopt = pytest.importorskip("pyscipopt")


def hexagon(w):
    return np.array(list(itertools.permutations([1, w, 0]))).T


@pytest.mark.parametrize("shape", [(1, 2, 1), (2, 9, 1), (3, 15, 2), (4, 20, 2), (5, 25, 3)])
@pytest.mark.parametrize("seed", range(3))
def test_the_solver_agrees_with_the_proof_but_cannot_give_one_of_success(shape, seed):
    H = sparse_abundances(*shape, seed)
    result, proved = check_ssc(H, method="qp"), check_ssc(H).verdict
    assert result.solver_verdict == proved
    if proved == "holds":
        assert (result.verdict, result.certificate) == ("undecided", None)
        assert "tolerances" in result.reason
    else:
        assert result.verdict == verify(H, result.certificate) == "fails"


def test_an_optimum_of_the_second_kind_is_found():
    result = check_ssc(hexagon(0.5), method="qp")
    assert (result.verdict, result.broken) == ("fails", "ssc2")


def test_a_mistake_within_tolerance_never_becomes_the_verdict():
    result = check_ssc(hexagon(0.5 - 1e-9), method="qp")
    assert (result.solver_verdict, result.verdict) == ("fails", "undecided")


def test_columns_outside_the_first_round_count(monkeypatch):
    monkeypatch.setattr(qp, "_COLUMNS_PER_ROUND", 3)
    monkeypatch.setattr(qp.Columns, "seed", lambda self: np.arange(6))
    columns = qp.Columns(np.hstack([hexagon(0.8), hexagon(0.2)]))
    assert qp.solve_qp(columns, 60).solver_verdict == "holds"


def test_the_time_limit_is_not_read_as_success():
    assert qp.solve_qp(qp.Columns(sparse_abundances(15, 150, 8)), 0.01).solver_verdict == "undecided"


@pytest.mark.parametrize(
    ("H", "optimum"), [(hexagon(0.25), 1), (hexagon(1), 3), (np.eye(1), 1), (np.eye(14, 15), 1)]
)
def test_a_solver_reads_the_lp_file(tmp_path, H, optimum):
    write_lp(H, tmp_path / "ssc.lp")
    model = pyscipopt.Model()
    model.hideOutput()
    model.readProblem(str(tmp_path / "ssc.lp"))
    model.optimize()
    assert model.getObjVal() == pytest.approx(optimum, abs=1e-4)


def test_an_unwritable_path_is_named(tmp_path):
    with pytest.raises(InputError, match="cannot write"):
        write_lp(np.eye(2), tmp_path / "absent" / "ssc.lp")
