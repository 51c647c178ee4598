"""How a launch comes by its clusters."""

from pathlib import Path

import numpy as np
import pytest

from conformance import BadInput, Trace, launch
from conformance.suite.corpus import CASES
from encoder import vendor
from tests.support.nvcc import cubin_of

SOURCE = CASES["places_in_clusters"].source
RANK, SIZE = 12, 13


def places(grid, **options):
    """What each block is told of its place."""
    out = np.zeros((np.prod(grid), 14), np.uint32)
    cubin = cubin_of(SOURCE, "sm_90a")
    launch(cubin, "places_in_clusters", grid=grid, block=32, args=[out], **options)
    return out


@pytest.mark.parametrize(
    ("grid", "cluster", "said"),
    [
        (6, 4, r"grid \(6, 1, 1\) is no whole number of clusters of \(4, 1, 1\)"),
        ((8, 4), (8, 4), "more than the 16 blocks of sm_90"),
        (4, 0, "cluster"),
        (4, 1.5, "cluster"),
        (4, (1, 1, 1, 1), "cluster"),
    ],
)
def test_a_cluster_that_the_driver_would_refuse_is_bad_input(grid, cluster, said):
    with pytest.raises(BadInput, match=said):
        places(grid, cluster=cluster)


def test_the_largest_cluster():
    assert places(32, cluster=16)[:, RANK].tolist() == [*range(16)] * 2


def test_a_launch_cannot_overrule_the_cubin():
    sizes = {"grid": 4, "block": 64, "args": [*np.zeros((2, 128), np.int32)]}
    launch(cubin_of(SOURCE, "sm_90a"), "split_cluster_barrier", **sizes, cluster=2)
    with pytest.raises(BadInput, match=r"compiled for clusters of \(2, 1, 1\), and got \(4,"):
        launch(cubin_of(SOURCE, "sm_90a"), "split_cluster_barrier", **sizes, cluster=4)


def test_a_kernel_that_requires_clusters_and_declares_no_size():
    kernel = ".version 8.0\n.target sm_90\n.address_size 64\n.entry k() .explicitcluster {ret;}"
    with pytest.raises(BadInput, match="compiled to run in clusters; give their size"):
        launch(vendor.ptxas(kernel, "sm_90"), grid=2, block=1)


def test_an_older_target_has_none():
    with pytest.raises(BadInput, match=r"clusters need sm_90 or later, .* sm_86"):
        launch("EXIT\n", grid=2, block=32, cluster=2)


def test_a_chosen_block_brings_its_cluster():
    ran = places((4, 2), cluster=(1, 2), blocks=[(1, 1)], trace=(trace := Trace((1, 1), 0)))[
        :, SIZE
    ]
    assert ran.tolist() == [0, 2, 0, 0] * 2
    assert "UCGABAR_WAIT" in str(trace)


def test_the_command_takes_it(sassgate):
    sizes = "--grid", "2,2", "--block", 32, "u32[56]"
    command = "run", SOURCE, "--kernel", "places_in_clusters", "--arch", "sm_90", *sizes
    done = sassgate(*command, "--cluster", "2,2", "--out", "saved")
    assert done.returncode == 0, done.stderr
    (saved,) = Path("saved").glob("*.npy")
    assert np.load(saved).reshape(4, 14)[:, RANK].tolist() == [0, 1, 2, 3]
    assert sassgate(*command, "--cluster", 4).returncode == 2
