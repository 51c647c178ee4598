"""NVIDIA's own compiled code on the emulator, as far as it stays within the table of forms."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest

from conformance import KernelFault, launch
from encoder import vendor
from tests.compiled import compiled_kernels, corpus_ptx


@cache
def cubin():
    return vendor.ptxas(corpus_ptx(), "sm_86")


def named(template, size):
    return next(name for name in compiled_kernels("sm_86") if f"{template}ILi{size}E" in name)


def integers(*shape, dtype=np.float32):
    return np.random.default_rng(len(shape) + shape[0]).integers(0, 9, shape).astype(dtype)


each_size = pytest.mark.parametrize("size", [1, 2, 5])


@pytest.mark.parametrize("size", [1, 5])
def test_saxpy(size):
    x, y = integers(2, 700)
    wanted = y + np.where(np.arange(700) < 601, -2.5 * x, 0)
    launch(cubin(), named("saxpy", size), grid=3, block=256, args=[y, x, -2.5, 601])
    assert (y == wanted).all()


@each_size
def test_softmax(size):
    scores = integers(3, 256 * size)
    output, exponentials = np.empty_like(scores), np.exp(scores.astype(float))
    launch(cubin(), named("softmax", size), grid=(3,), block=(256,), args=[output, scores])
    np.testing.assert_allclose(output, exponentials / exponentials.sum(1, keepdims=True), rtol=2e-6)


@each_size
def test_momentum(size):
    p, v, g = np.random.default_rng(size).standard_normal((3, 256 * size))
    wanted = p - 0.1 * (0.9 * v + g)
    launch(cubin(), named("momentum", size), grid=1, block=256, args=[p, v, g, 0.9, 0.1])
    assert (p == wanted).all()


@each_size
def test_scatter(size):
    source, ids, output = (
        integers(4 * size, 256),
        integers(4 * size, dtype=np.uint32),
        integers(9, 256),
    )
    wanted = output.copy()
    np.add.at(wanted, ids, source)
    launch(cubin(), named("scatter", size), grid=4, block=256, args=[output, source, ids])
    assert (output == wanted).all()


def test_a_kernel_outside_the_table_is_refused_before_it_runs():
    x, y = np.ones((2, 4), np.float32)
    with pytest.raises(KernelFault, match="unknown-instruction: instruction 4 at 0x0040"):
        launch(cubin(), named("saxpy", 2), grid=1, block=2, args=[y, x, 1.0, 4])
    assert (y == 1).all()


def test_faults_and_bad_arguments():
    saxpy, (x, y) = named("saxpy", 1), integers(2, 100)
    with pytest.raises(KernelFault, match="out-of-bounds"):
        launch(cubin(), saxpy, grid=1, block=256, args=[y, x, 1.0, 101])
    for args, complaint in (
        ([y, x], "takes 4"),
        ([y, x.astype(">f4"), 1.0, 1], "big-endian"),
        ([y, x, x, 1], "no pointer"),
        ([y, x, 1.0, 2**32], "cannot hold"),
    ):
        with pytest.raises(ValueError, match=complaint):
            launch(cubin(), saxpy, grid=1, block=256, args=args)
    with pytest.raises(ValueError, match="name one of"):
        launch(cubin(), grid=1, block=1)


def test_from_the_command_line(sassgate):
    Path("k.cubin").write_bytes(cubin())
    np.save("x.npy", np.arange(64, dtype=">f4"))
    chosen = ("k.cubin", "--kernel", named("saxpy", 1))
    command = ("run", *chosen, "--grid", 2, "--block", "32,1", "x.npy", "x.npy", "-4.0")
    assert sassgate(*command, 64).stdout == "x.npy became sassgate-out/x.0.npy\n"
    assert (np.load("sassgate-out/x.0.npy") == -3 * np.load("x.npy")).all()
    assert sassgate(*command, "many").returncode == 2
    assert sassgate(*command[:-4], "32,2", *command[-3:], 64).returncode == 1
    assert sassgate("lint", *chosen).stdout == "clean\n"
    assert sassgate("lint", *chosen, "--arch", "sm_90").returncode == 2
    assert "FFMA" in sassgate("disasm", *chosen).stdout
