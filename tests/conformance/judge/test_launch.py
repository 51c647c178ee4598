"""Launching anyone's kernel: a cubin, text or raw words, from Python and the command line."""

import json
import re
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from conformance import BadInput, KernelFault, Trace, launch
from encoder import assemble, vendor
from encoder.cubin import kernel_names
from reference_kernels import Refused
from tests.support.nvcc import compiled_kernels, corpus_ptx, cubin_of, cuda_12_cubin_of


@cache
def cubin():
    return vendor.ptxas(corpus_ptx(), "sm_86")


def resources():
    return cubin_of("resources.cu")


def named(template, size):
    return next(name for name in compiled_kernels("sm_86") if f"{template}ILi{size}E" in name)


def integers(*shape, dtype=np.float32):
    return np.random.default_rng(len(shape) + shape[0]).integers(0, 9, shape).astype(dtype)


each_size = pytest.mark.parametrize("size", [1, 2, 5])


@each_size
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


def test_a_texture_is_refused_by_name_before_anything_runs():
    x = np.ones(1, np.float32)
    with pytest.raises(KernelFault, match=r"unknown-instruction: instruction \d+ at 0x\w{4}.*TLD"):
        launch(resources(), "textured", grid=1, block=1, args=[x, 0])
    assert x == 1


def test_small_numbers_and_structs_by_value():
    mixed = np.array((4, 0.5, -300), np.dtype("i1,f8,i2", align=True))[()]
    out = np.zeros(1)
    launch(resources(), "by_value", grid=1, block=1, args=[-1, -1000, b"\1\2\3", mixed, out])
    assert out == -1 - 1000 + 1 + 30 + 4 + 0.5 - 300
    for args, complaint in (
        ([256, 0, bytes(3), mixed, out], "u8 cannot hold 256"),
        ([0.5, 0, bytes(3), mixed, out], "cannot fill it"),
        ([0, 0, bytes(4), mixed, out], "its parameter has 3 bytes"),
        ([0, 0, bytes(3), [1], out], "is a list"),
    ):
        with pytest.raises(ValueError, match=complaint):
            launch(resources(), "by_value", grid=1, block=1, args=args)


@pytest.mark.parametrize("compiled", [cubin_of, cuda_12_cubin_of], ids=["cuda13", "cuda12"])
def test_constants_variables_and_the_stack(compiled):
    code, x = compiled("resources.cu"), np.zeros(3, np.float32)
    launch(code, "filter", grid=1, block=3, args=[x], constants={"bias": np.int32(10)})
    assert x.tolist() == [11, 12, 13]
    launch(code, "look_up", grid=1, block=3, args=[x])
    assert x.tolist() == [5, 6, 7]
    x[:] = 1e30
    launch(code, "sine", grid=1, block=3, args=[x])
    np.testing.assert_allclose(x, np.sin(float(np.float32(1e30))), rtol=2**-22)
    n = np.int32([9])
    launch(code, "recurses", grid=1, block=1, args=[n])
    assert n == 34
    with pytest.raises(ValueError, match="needs a type"):
        launch(code, "filter", grid=1, block=3, args=[x], constants={"bias": 10})


def test_dynamic_shared_memory():
    def reverse(shared_bytes):
        x = np.arange(64, dtype=np.float32)
        launch(resources(), "reverse", grid=1, block=64, args=[x, 25343], shared_bytes=shared_bytes)
        return x.tolist()

    assert reverse(99 * 1024) == [*range(63, -1, -1)]
    with pytest.raises(KernelFault, match="out-of-bounds"):
        reverse(99 * 1024 - 4)
    for size in (99 * 1024 + 1, -1):
        with pytest.raises(ValueError, match=r"outside 0\.\.101376"):
            reverse(size)


def test_what_the_driver_would_not_launch():
    with pytest.raises(ValueError, match="at most 64 threads"):
        launch(resources(), "bounded", grid=1, block=(8, 9), args=[np.zeros(1, np.float32)])
    with pytest.raises(ValueError, match="1024 threads of 65 registers"):
        launch("MOV R62, RZ\nEXIT", grid=1, block=1024)
    launch("MOV R61, RZ\nEXIT", grid=1, block=1024)


STORES = """
    MOV R2, c[0x0][0x168]
    MOV R3, c[0x0][0x16c]
    MOV R4, c[0x0][0x160]
    MOV R5, c[0x0][0x170]
    MOV R6, c[0x0][0x178]
    MOV R7, c[0x0][0x17c]
    STG.E.128 [R2], R4
    EXIT
"""


@pytest.mark.parametrize("code", [STORES, assemble(STORES)], ids=["text", "words"])
def test_bare_code_gets_its_parameters_where_a_compiler_puts_them(code):
    out = np.zeros(4, np.int32)
    launch(code, grid=1, block=1, args=[-7, out, 1.0, np.int64(5 << 32 | 3)])
    assert out.tolist() == [-7, 0x3F800000, 3, 5]
    with pytest.raises(ValueError, match="f32 cannot hold 1e"):
        launch(code, grid=1, block=1, args=[-7, out, 1e40, np.int64(0)])


def test_text_from_the_command_line(sassgate):
    Path("k.sass").write_text(STORES)
    np.save("out.npy", np.zeros(4, np.int32))
    np.save("short.npy", np.zeros(3, np.int32))
    command = ("run", "k.sass", "--grid", 1, "--block", 1)
    assert sassgate(*command, "-7", "out.npy", "f32:1", "i64:0x500000003").returncode == 0
    assert np.load("sassgate-out/out.1.npy").tolist() == [-7, 0x3F800000, 3, 5]
    fault = sassgate(*command, 0, "short.npy", 0, "i64:0").stdout
    assert "short.npy" in fault
    assert "k.sass:8" in fault
    assert "step-budget" in sassgate(*command, 0, "out.npy", 0, "i64:0", "--step-budget", 3).stdout
    assert "i8 cannot hold 1.5" in sassgate(*command, "i8:1.5").stderr


def test_a_trace_leads_up_to_the_fault(sassgate):
    Path("k.sass").write_text(STORES)
    np.save("short.npy", np.zeros(3, np.int32))
    command = (
        "run",
        "k.sass",
        "--grid",
        "1,2",
        "--block",
        1,
        9,
        "short.npy",
        0,
        "i64:0",
        "--trace",
    )
    assert re.search(r"(?s)MOV R4.* R4 = 0x9\n.*out-of-bounds", sassgate(*command, "0,1/0").stdout)
    steps = json.loads(sassgate(*command, "0/0", "--json").stdout)["trace"]
    assert steps[2]["results"] == {"R4": 9}
    assert [sassgate(*command, place).returncode for place in ("3", "1/0")] == [2, 2]


def test_resources_from_the_command_line(sassgate):
    Path("k.cubin").write_bytes(resources())
    np.save("x.npy", np.float32([1, 2]))
    command = ("run", "k.cubin", "--grid", 1, "--block", 2, "x.npy", "--kernel")
    sassgate(*command, "filter", "--constant", "taps=x.npy", "--constant", "bias=i32:-4")
    assert np.load("sassgate-out/x.0.npy").tolist() == [-3, -2]
    sassgate(*command, "reverse", 1, "--shared-bytes", 8)
    assert np.load("sassgate-out/x.0.npy").tolist() == [2, 1]
    assert sassgate(*command, "textured", 0).returncode == 3


def test_lint_takes_every_kernel_of_a_cubin(sassgate):
    Path("k.cubin").write_bytes(cubin())
    done = sassgate("lint", "k.cubin", "--registers", 3, "--json")
    files = {each["at"]["source"] for each in json.loads(done.stdout)["findings"]}
    assert len(files) == len(kernel_names(cubin()))
    assert "k.cubin(saxpy<5>)" in files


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


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ({"device": "cpu"}, "device must be one of emulator, gpu, gpu-ptx, and is 'cpu'$"),
        ({"allow": ["undefind"]}, "did you mean undefined"),
        ({"allow": 7}, "allow must be one of"),
        ({"tensor_core": "sm_1"}, "tensor_core must be one of"),
        ({"grid": "4"}, "grid must be an integer"),
        ({"grid": [[1], [1, 2]]}, "grid must be an integer"),
        ({"block": (32, 1.0)}, "block must be an integer"),
        ({"block": True}, "block must be an integer"),
        ({"shared_bytes": 1.5}, "shared_bytes must be an integer"),
        ({"step_budget": "9"}, "step_budget must be an integer"),
        ({"blocks": [(0.5,)]}, "block must be an integer"),
        ({"trace": (0, 0)}, "trace must be a Trace"),
        ({"trace": Trace(0, "0")}, "thread must be an integer"),
    ],
)
def test_a_bad_option_is_bad_input_and_no_refusal(option, cause):
    with pytest.raises(BadInput, match=cause) as raised:
        launch("EXIT\n", **{"grid": 1, "block": 1} | option)
    assert not isinstance(raised.value, Refused)


@pytest.mark.parametrize("grid", [2, np.int64(2), np.array(2), np.array([2, 1]), [1, np.uint8(2)]])
def test_a_grid_may_be_any_kind_of_integer(grid):
    assert launch("EXIT\n", grid=grid, block=1).blocks == 2
