"""Compiled kernels against the results that Khattak and Mikaitis measured on real GPUs."""

from functools import cache

import numpy as np
import pytest

from conformance import launch
from encoder import vendor
from tests.conftest import ROOT
from tests.support.nvcc import nvcc

MEASURED = ROOT.parent / "shared" / "data" / "tensor_core"
WMMA = ["fp16", "fp16_acc16", "bf16", "tf32"]
FP8_IN_HALVES = ["e4m3_acc16", "e5m2_acc16"]
FP8 = ["e4m3", "e5m2", *FP8_IN_HALVES]
RUNS = [
    ("a100", "sm_80", None, WMMA),
    ("a2", "sm_86", None, WMMA),
    ("ada", "sm_89", None, WMMA + FP8),
    ("h100", "sm_90", None, WMMA + FP8_IN_HALVES),
    ("h200", "sm_90", None, ["fp16", "bf16"]),
    # For FP8, sm_100 gets the same conversions and HMMAs as sm_90.
    ("b200", "sm_90", "sm_100", WMMA + FP8),
    ("b200", "sm_120", None, WMMA),
    ("h100", "sm_90a", None, ["e4m3", "e5m2"]),  # These came from wgmma.
]
"""The GPU, the code's architecture, the arithmetic if it is not that code's own, and the sets."""


@cache
def cubin_for(arch):
    oldest = {"sm_80": "sm_80", "sm_86": "sm_80", "sm_90a": "sm_90a"}.get(arch, "sm_89")
    ptx = nvcc(ROOT / "tests" / "sources" / "measured.cu", "-ptx", f"-arch={oldest}")
    return vendor.ptxas(ptx.decode(), arch)


def rows_matched(gpu, kind, arch, tensor_core):
    if not (path := MEASURED / f"{gpu}_{kind}.npz").exists():
        pytest.skip(f"not run: the measurements are not in {MEASURED}")
    rows = np.load(path)

    def tiles(first_row, size):
        return np.pad(first_row, ((0, 0), (0, size - first_row.shape[1])))

    a, b = (tiles(rows[name], 512 // rows[name].itemsize) for name in "ab")
    c = tiles(rows["c"][:, None], 128 // rows["c"].itemsize if kind in FP8 else 256)
    launch(
        cubin_for(arch), kind, grid=len(c), block=128 if arch == "sm_90a" else 32,
        args=[c, a, b], strict=True,
        tensor_core=tensor_core,
    )  # fmt: skip
    return int((c[:, 0] == rows["d"]).sum())


@pytest.mark.parametrize(
    ("gpu", "kind", "arch", "tensor_core"),
    [(gpu, kind, arch, core) for gpu, arch, core, kinds in RUNS for kind in kinds],
)
def test_every_row_matches(gpu, kind, arch, tensor_core):
    assert rows_matched(gpu, kind, arch, tensor_core) == 1000


def test_no_set_is_left_out():
    if not MEASURED.exists():
        pytest.skip(f"not run: the measurements are not in {MEASURED}")
    tested = {f"{gpu}_{kind}" for gpu, _, _, kinds in RUNS for kind in kinds}
    assert tested == {path.stem for path in MEASURED.glob("*.npz")}


@pytest.mark.parametrize(
    ("gpu", "kind", "arch", "other"),
    [
        ("h100", "fp16", "sm_86", "sm_86"),
        ("a2", "fp16", "sm_86", "sm_90"),
        ("ada", "e4m3", "sm_89", "sm_90"),
        ("h100", "e4m3", "sm_90a", "sm_89"),
        ("ada", "e4m3", "sm_89", "sm_120"),
    ],
)
def test_another_architectures_arithmetic_does_not(gpu, kind, arch, other):
    assert rows_matched(gpu, kind, arch, other) < 950
