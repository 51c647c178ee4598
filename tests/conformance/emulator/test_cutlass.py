"""CUTLASS's own pipelines, which must be right and clean. They take minutes to compile.

`make cutlass` installs its headers and runs these.
"""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from conformance import empty, launch, tensor_map
from encoder import vendor
from tests.support.nvcc import nvcc

HEADERS = Path(os.environ.get("SASSGATE_CUTLASS", ""), "cutlass_library/source/include").absolute()
FLAGS = "-std=c++17", "--expt-relaxed-constexpr", "-DNDEBUG", "-lineinfo", f"-I{HEADERS}"

pytestmark = [
    pytest.mark.skipif("SASSGATE_CUTLASS" not in os.environ, reason="not run: see `make cutlass`"),
    pytest.mark.parametrize("schedule", [None, 1]),
]


def small_integers(*shape):
    return np.random.default_rng().integers(-2, 3, shape).astype(np.float16)


def test_the_multistage_product_for_sm_80(schedule):
    m, n, k = 200, 136, 328
    a, b, c = small_integers(m, k), small_integers(n, k), empty((m, n), "float32")
    cubin = nvcc("cutlass_multistage.cu", "-cubin", "-arch=sm_80", *FLAGS)
    sizes = {"grid": (2, 2), "block": 128, "shared_bytes": 65536}
    launch(cubin, args=[c, a, b, m, n, k], strict=True, schedule=schedule, **sizes)
    np.testing.assert_array_equal(c, a.astype(float) @ b.T.astype(float))


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    path = tmp_path_factory.mktemp("cutlass") / "specialised"
    libraries = Path(vendor.find_tool("nvcc")).parents[1] / "lib"
    options = "-gencode=arch=compute_90a,code=sm_90a", f"-L{libraries}", *FLAGS
    path.write_bytes(nvcc("cutlass_specialised.cu", *options))
    path.chmod(0o755)
    return path


def with_maps(parameters, described, arrays):
    """The struct, with a real tensor map in the place of each that the program marked."""
    members, end = [], 0
    starts = {
        parameters.find(b"tensor map %d" % at) - 32: each for at, each in enumerate(described)
    }
    for start in sorted(each for each in starts if each >= 0):
        array, rank, box, swizzle = starts[start].values()
        batch = (1,) * (rank - 2)
        mapped = arrays[array - 1].reshape(*batch, *arrays[array - 1].shape)
        members += [parameters[end:start], tensor_map(mapped, (*batch, *box), swizzle=swizzle)]
        end = start + 128
    return (*members, parameters[end:])


@pytest.mark.parametrize("name", ["cooperative", "pingpong"])
def test_a_warp_specialised_product_for_sm_90a(program, name, schedule):
    """Four blocks take several ragged tiles each, and go round their stages more than once."""
    m, n, k = 392, 264, 520
    d = empty((m, n), "float16")
    a, b, c = small_integers(m, k), small_integers(n, k), small_integers(m, n)
    printed = subprocess.check_output([program, name, *map(str, (m, n, k, 4))], text=True)
    *maps, sizes = map(json.loads, printed.splitlines())
    parameters = with_maps(bytes.fromhex(sizes.pop("parameters")), maps, (d, a, b, c))
    launch(program, name, args=[parameters], strict=True, schedule=schedule, **sizes)
    np.testing.assert_array_equal(d, a.astype(float) @ b.T.astype(float) + c)
