"""The real driver and NVML code, driven through the stand-in. None of this shows a GPU."""

import json
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest

import reference_kernels as rk
from conformance.bench import gpu as timing
from conformance.gpu.telemetry import QUERIES
from conformance.suite.harness.matrix import sampled
from conformance.suite.harness.process import LEAN_PLUGINS
from encoder.arch import ARCHS, TARGETS
from encoder.arch.targets import loads_on
from reports.results import Results
from tests.conftest import ROOT
from tests.standin.libraries import UUIDS
from tests.standin.loading import loads

PRELUDE = """
import gc; gc.disable()
import json, numpy as np, pytest, reference_kernels as rk
from conformance import KernelFault, run, verify
from conformance.gpu.device import open_gpu
from conformance.gpu.errors import GpuUnavailable
from strategies.data import make_arguments
from tests.support.programs import run_body
def right(kernel, device="gpu"):
    return verify(kernel, *make_arguments(kernel.contract, "normal"), device=device).worst <= 1
"""
# The real cases would take the emulator hours.
SMALL_CASES = """
from dataclasses import replace
from conformance.bench import gpu as timing
from reference_kernels.catalogue import SUBJECTS
def add_case(subject, **options):
    timing.CASES[f"{subject} small"] = replace(SUBJECTS[subject], options=options)
timing.CASES.clear()
for each in ("AB", "ABt", "AtB"):
    add_case(f"matmul {each}", m=32, n=64, k=32, groups=2)
add_case("scatter", rows=4, width=64, destination_rows=9)
"""
# Not in the gates themselves, which a GPU always runs whole.
SOME_FORMS = """
from conformance.suite.harness.matrix import sampled
def pytest_collection_modifyitems(items):
    forms = [each for each in items if "_form_" in each.name]
    left_out = {*forms} - {*sampled(forms, 30, "forms")}
    items[:] = [each for each in items if each not in left_out]
"""


def python(*arguments):
    return subprocess.run(
        [sys.executable, *map(str, arguments)], capture_output=True, text=True, check=False
    )


def script(body):
    done = python("-c", PRELUDE + textwrap.dedent(body))
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def gates(*options):
    lean = LEAN_PLUGINS[2:] if "perf" in options else LEAN_PLUGINS
    plugins = *lean, "-p", "conformance.plugin"
    return python("-m", "pytest", *plugins, "--pyargs", "conformance", "-q", *options)


def bench(*options, cases=SMALL_CASES):
    return python(
        "-c",
        cases + "from conformance.cli import main; main()",
        "bench",
        "--rounds",
        10,
        *options,
    )


@pytest.mark.parametrize("arch", sampled([*ARCHS, "sm_87"], 2, "native kernels"))
def test_every_kernel_runs_natively(stand_in, arch):
    stand_in(gpus=[arch], log="calls")
    digests = script("""
        import hashlib
        from reference_kernels.catalogue import SMALL
        kernels = [build() for build in SMALL.values()]
        assert all(map(right, kernels))
        print(json.dumps([hashlib.sha256(open_gpu().cubin_for(k)).hexdigest() for k in kernels]))
    """)
    assert re.findall(r"loaded (\w+)", Path("calls").read_text()) == digests


LOADS = {
    "sm_80": {"sm_80"},
    "sm_86": {"sm_80", "sm_86"},
    "sm_87": {"sm_80", "sm_86"},
    "sm_89": {"sm_80", "sm_86", "sm_89"},
    "sm_90": {"sm_90", "sm_90a"},
    "sm_100": set(),
    "sm_120": {"sm_120", "sm_120a", "sm_120f"},
    "sm_121": {"sm_120", "sm_120f", "sm_121", "sm_121a", "sm_121f"},
}


@pytest.mark.parametrize("gpu", LOADS)
def test_which_cubins_a_gpu_loads(gpu):
    kernel, sm = rk.build_gradient_update(9), int(gpu[3:])
    assert {each for each in TARGETS if loads(kernel.cubin(each), sm)} == LOADS[gpu]
    assert {each for each in TARGETS if loads_on(each, sm)} == LOADS[gpu]


def test_what_each_gpu_makes_of_code_for_another(stand_in):
    stand_in(gpus=["sm_80", "sm_86", "sm_89", "sm_121"])
    ran = script("""
        from dataclasses import replace
        from conformance.gpu.device import Gpu
        from encoder import EncodingError
        from encoder.cubin import read_cubin
        from encoder.lowering import lower
        kernel, ran = rk.build_gradient_update(9), {}
        arguments = kernel.bind(*make_arguments(kernel.contract, "normal"))
        codes = {each: replace(kernel, arch=each) for each in ("sm_80", "sm_86", "sm_89")}
        codes |= {each: lower(kernel, each) for each in ("sm_120", "sm_120a")}
        for gpu in map(Gpu, range(4)):
            row = ran[gpu.identity.arch] = []
            for code in codes.values():
                try:
                    done = gpu.run(code, arguments, "native")
                    row.append(f"{read_cubin(gpu.cubin_for(code)).arch} {done.controls}")
                except EncodingError:
                    row.append("refused")
        print(json.dumps(ran))
    """)
    assert ran == {
        "sm_80": ["sm_80 kept", *["sm_80 derived"] * 2, *["refused"] * 2],
        "sm_86": ["sm_80 kept", *["sm_86 kept"] * 2, *["refused"] * 2],
        "sm_89": ["sm_80 kept", *["sm_86 kept"] * 2, *["refused"] * 2],
        "sm_121": [*["sm_121 derived"] * 3, "sm_120 kept", "refused"],
    }


def test_a_block_has_the_shared_memory_of_the_gpu_and_not_of_its_code(stand_in):
    stand_in(gpus=["sm_80", "sm_86"])
    script("""
        from conformance import BadInput
        from conformance.gpu.device import Gpu
        from conformance.gpu.launching import launch_once
        from encoder import assemble
        launch = {"grid": (1,), "block": (32,), "dynamic_shared_bytes": 163 * 1024}
        kernel = rk.Kernel(image=assemble("EXIT"), arch="sm_80", registers=8, **launch)
        larger, smaller = Gpu(0), Gpu(1)
        larger.run(kernel, [], "native")
        with pytest.raises(BadInput, match="166912 bytes of shared memory, .* has 101376"):
            smaller.run(kernel, [], "native")
        with pytest.raises(GpuUnavailable, match="cuFuncSetAttribute returned .*INVALID_VALUE"):
            smaller.call(30, launch_once, larger.request(kernel, [], "native"))
        print(0)
    """)


@pytest.mark.parametrize("arch", ["sm_86", "sm_90"])
def test_a_compiled_cubin_runs_as_it_is_or_lowered(stand_in, arch):
    stand_in(gpus=[arch])
    assert script("""
        from conformance import launch
        from tests.conformance.judge.test_launch import cubin, named
        x, y = np.ones((2, 3), np.float32)
        launch(cubin(), named("saxpy", 1), grid=1, block=32, args=[y, x, 2.0, 2], device="gpu")
        launch(cubin(), named("saxpy", 1), grid=1, block=32, args=[y, y, 2.0, 1], device="gpu")
        print(y.tolist())
    """) == [9, 3, 1]


@pytest.mark.parametrize(
    ("arch", "gpu"), sampled([("sm_80", "sm_86"), ("sm_89", "sm_89")], 1, "verified cubins")
)
def test_a_verified_cubin_runs_as_that_file_until_it_is_changed(stand_in, arch, gpu):
    stand_in(gpus=[gpu], log="calls")
    digest = script(f"""
        import dataclasses, hashlib, conformance, encoder
        from tests.support.nvcc import cubin_of
        cubin = cubin_of("methods.cu", {arch!r})
        contract = rk.Problem("update", elements=5).contract
        args = [5, "rate", "decay", "gradient", "momentum", "parameters"]
        kernel = conformance.load_kernel(
            cubin, "fused", grid=1, block=32, args=args, contract=contract
        )
        assert right(kernel)
        with pytest.raises(conformance.WrongAnswer):
            right(dataclasses.replace(kernel, image=encoder.assemble("EXIT")))
        print(json.dumps(hashlib.sha256(cubin).hexdigest()))
    """)
    assert Path("calls").read_text().count(f"loaded {digest}") == 1


@pytest.mark.parametrize("arch", sampled(ARCHS, 1, "source for a GPU"))
def test_source_is_compiled_for_the_gpu_at_hand(stand_in, sassgate, arch):
    stand_in(gpus=[arch])
    Path("k.cu").write_text("__global__ void k(int *out) { *out = __CUDA_ARCH__; }")
    assert script("""
        from conformance import launch
        launch("k.cu", grid=1, block=1, args=[out := np.zeros(1, np.int32)], device="gpu")
        print(out[0])
    """) == 10 * int(arch[3:])
    plan = ROOT / "examples/softmax.toml"
    done = sassgate("verify", plan, "--device", "gpu", "--examples", 2)
    assert (done.returncode, "derived" in done.stdout) == (0, False), done.stdout + done.stderr


def test_dynamic_shared_memory_reaches_the_driver(stand_in):
    stand_in(gpus=["sm_86"])
    assert script("""
        from conformance import launch
        from tests.support.nvcc import cubin_of
        x, cubin = np.float32([1, 2, 3]), cubin_of("resources.cu")
        launch(cubin, "reverse", grid=1, block=3, args=[x, 19999], shared_bytes=80000, device="gpu")
        print(x.tolist())
    """) == [3, 2, 1]


def test_only_a_kernel_that_reads_the_grids_workspace_is_launched_cooperatively(stand_in):
    stand_in(gpus=["sm_86"], log="calls")
    script("""
        from conformance import launch
        from encoder import vendor
        for register in ("%envreg1", "%tid.x"):
            ptx = f'''.version 8.0 .target sm_86 .address_size 64
                .entry k(.param .u64 out) {{ .reg .b32 x; .reg .b64 at;
                ld.param.u64 at, [out]; mov.b32 x, {register}; st.global.b32 [at], x; ret; }}'''
            cubin = vendor.ptxas(ptx, "sm_86")
            launch(cubin, grid=1, block=1, args=[np.zeros(1, np.int32)], device="gpu")
        print(0)
    """)
    assert Path("calls").read_text().count("cooperative launch") == 1


def test_the_driver_makes_the_tensor_maps_and_the_clusters(stand_in):
    stand_in(gpus=["sm_90"], log="calls")
    boxes, ranks = script("""
        from conformance import launch, tensor_map
        from conformance.suite.corpus import CASES
        from tests.support.nvcc import cubin_of
        rows = np.arange(96, dtype=np.uint32).reshape(6, 16)
        mapped, boxes = tensor_map(rows[1:], (4, 8)), np.zeros((3, 32), np.uint32)
        ways = dict(by_value=[mapped, 8, 0], in_a_struct=[(8, mapped)], in_an_array=[[mapped], 0])
        cubin, options = cubin_of("tensor_maps.cu", "sm_90a"), {"block": 32, "device": "gpu"}
        for out, (name, args) in zip(boxes, ways.items()):
            launch(cubin, name, grid=1, args=[out, *args], **options)
        places, name = np.zeros((16, 14), np.uint32), "places_in_clusters"
        cubin = cubin_of(CASES[name].source, "sm_90a")
        launch(cubin, name, grid=16, cluster=16, args=[places], **options)
        print([boxes.tolist(), places[:, 12].tolist()])
    """)
    assert boxes == [np.arange(96).reshape(6, 16)[1:5, 8:].ravel().tolist()] * 3
    assert ranks == [*range(16)]
    assert Path("calls").read_text().count("tensor map") == 3


def test_one_bad_kernel_costs_one_run(stand_in):
    stand_in(memory=2**22)
    kinds = script("""
        kinds = []
        bodies = "LDG.E R8, [RZ]", "LDG.E.64 R8, [R4]", "STG.E [R2+0x4], R0", "spin:\\nBRA spin"
        for body in bodies:
            with pytest.raises(KernelFault) as fault:
                run_body(body + "\\nEXIT", device="gpu", deadline=3)
            kinds.append([fault.value.kind, fault.value.buffer])
            assert right(rk.build_softmax(rows=1))
        with pytest.raises(GpuUnavailable, match="cuMemAlloc returned CUDA_ERROR_OUT_OF_MEMORY"):
            right(rk.build_gradient_update(2**20))
        assert right(rk.build_gradient_update(9))
        print(json.dumps(kinds))
    """)
    assert kinds == [
        ["out-of-bounds", None],
        ["misaligned", None],
        ["out-of-bounds", "out"],
        ["hang", None],
    ]


@pytest.mark.parametrize(
    ("settings", "error"),
    [({"gpus": ["sm_100"]}, "GpuUnavailable"), ({"refuses_cubins": True}, "KernelFault")],
)
def test_nothing_falls_back_to_ptx_silently(stand_in, settings, error):
    stand_in(**settings)
    route = script(f"""
        kernel = rk.build_gradient_update(9)
        with pytest.raises({error}, match="gpu-ptx"):
            right(kernel)
        assert right(kernel, "gpu-ptx")
        arguments = make_arguments(kernel.contract, "normal")
        print(json.dumps(run(kernel, *arguments, device="gpu-ptx").route))
    """)
    assert route == "ptx"


TELEMETRY = "print(json.dumps([open_gpu().identity.arch, open_gpu().sensors.read()]))"


@pytest.mark.parametrize("visible", ["1,0", f"GPU-{UUIDS[0][:-1]}1"])
def test_telemetry_comes_from_the_gpu_that_runs(stand_in, monkeypatch, visible):
    stand_in(gpus=["sm_86", "sm_90"], uuid_prefix="MIG" if "," in visible else "GPU")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    arch, reading = script(TELEMETRY)
    assert (arch, reading["temperature_celsius"], reading["unavailable"]) == ("sm_90", 41, {})
    assert (reading["power_watts"], reading["throttle_reasons"]) == (100, [])


def test_what_nvml_cannot_answer_is_null_with_a_reason(stand_in):
    readings = script("""
        from conformance.gpu.telemetry import Sensors
        from tests.standin import libraries, nvml
        readings = {}
        for name in (name for name in vars(nvml.Nvml) if name.startswith("nvml")):
            libraries.SETTINGS["unsupported"] = [name]
            readings[name] = Sensors(libraries.UUIDS[0]).read()
        print(json.dumps(readings))
    """)
    for name, reading in readings.items():
        null = {field for field in QUERIES if reading[field] is None}
        assert reading["unavailable"] == dict.fromkeys(null, "NotSupported")
        assert len(null) in (
            {len(QUERIES)} if name in ("nvmlInit", "nvmlDeviceGetHandleByUUID") else {1, 2}
        )


@pytest.mark.parametrize("hidden", sampled([True, False], 1, "missing GPU"))
def test_without_a_gpu(stand_in, sassgate, monkeypatch, hidden):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    if not hidden:
        monkeypatch.setenv("PYTHONPATH", str(ROOT))
    done = gates("-m", "gpu")
    assert done.returncode == 3
    assert "finds no GPU" in done.stderr + done.stdout
    assert "CUDA_VISIBLE_DEVICES" in done.stderr + done.stdout
    plain = gates("-k", "does_not_fuse")
    assert (plain.returncode, "the GPU gates were left out" in plain.stdout) == (0, True)
    assert sassgate("bench").returncode == sassgate("hardware").returncode == 3


@pytest.mark.parametrize("arch", sampled(ARCHS, 1, "stand-in gates"))
def test_the_gates_pass_on_the_stand_in_and_say_that_it_is_one(stand_in, arch):
    stand_in(gpus=[arch])
    small = "update_1000 or AtB_64x96x64_strides or does_not_fuse"
    slow = "ptx or square or long_product or tuned or (drawn_build and not scatter)"
    chosen = f"emulated or {small} or (test_numerics and not ({slow}))"
    Path("some_forms.py").write_text(SOME_FORMS)
    done = gates("-p", "some_forms", "-m", "gpu and not perf", "-k", chosen)
    results = Results.load(Path("sassgate-out/results.json"))
    assert done.returncode == 0, done.stdout
    assert f"a stand-in for {arch}, NOT a GPU" in done.stdout
    assert {"agreement:native", "numerics:native", "numerics:ptx", "full size:ptx"} <= {
        r.column for r in results.results
    }
    assert all(each.gpu["telemetry"]["sm_clock_mhz"] == 2000 for each in results.results)


def test_each_worker_takes_its_own_gpu(stand_in):
    stand_in(gpus=["sm_86", "sm_90"])
    assert gates("-m", "gpu", "-k", "memory_form and STG", "-n", 2).returncode == 0
    assert len(Results.load(Path("sassgate-out/results.json")).gpus) == 2
    assert "use -n 2, not 3" in gates("-m", "gpu", "-n", 3).stderr


def test_a_gate_that_this_gpu_cannot_run_is_not_a_pass(stand_in):
    stand_in(gpus=["sm_100"])
    done = gates("-m", "gpu", "-k", "does_not_fuse")
    assert (done.returncode, "1 passed, 0 failed, 1 not run" in done.stdout) == (3, True)


def test_bench_against_its_baseline(stand_in):
    unpinned = bench()
    assert (unpinned.returncode, unpinned.stdout.count("no baseline is pinned")) == (3, 4), (
        unpinned.stderr
    )
    assert unpinned.stdout.count("times the speed of cuBLAS") == 3
    assert "not compared with PyTorch" in unpinned.stdout
    assert bench("--pin").returncode == bench().returncode == 0
    stand_in(slowdown=1.2)
    assert bench("-k", "scatter").returncode == 1
    stand_in(cublas=False)
    assert bench("-k", "AtB").returncode == 3

    stand_in(clock=0.55, slowdown=2)
    pinned = Path("sassgate-baselines.json").read_text()
    throttled = bench("-k", "scatter", "--pin")
    assert (throttled.returncode, Path("sassgate-baselines.json").read_text()) == (3, pinned)
    assert (
        "fell to 55% of its maximum in 10 of 10 rounds (software thermal slowdown)"
        in throttled.stdout
    )


def test_the_sweep_ranks_tilings(stand_in):
    tuned = "add_case('tuned matmul', m=128, n=64, k=32, orientation='AB')\n"
    done = bench("--sweep", cases=SMALL_CASES + tuned)
    ratios = [float(line.split(": ")[1].split()[0]) for line in done.stdout.splitlines()[:-1]]
    assert (done.returncode, len(ratios)) == (0, 8), done.stdout + done.stderr
    assert ratios == sorted(ratios, reverse=True)


@pytest.mark.parametrize("arch", sampled(ARCHS, 1, "perf gates"))
def test_the_perf_gates_report_device_time(stand_in, arch):
    stand_in(gpus=[arch])
    Path("small_cases.py").write_text(SMALL_CASES)
    perf = ("-p", "small_cases", "-m", "perf", "-k", "scatter")
    assert gates(*perf).returncode == 3
    bench("-k", "scatter", "--pin")
    assert gates(*perf, "--benchmark-json=times.json").returncode == 0
    (reported,) = json.loads(Path("times.json").read_text())["benchmarks"]
    (own,) = json.loads(Path("sassgate-out/timings.json").read_text())["timings"]
    assert reported["stats"]["median"] == pytest.approx(own["seconds"][0])
    assert (own["route"], own["telemetry"][0]["power_watts"]) == ("native", 100)
    stand_in(gpus=[arch], slowdown=1.2)
    assert gates(*perf).returncode == 1


def test_inputs_are_restored_and_l2_is_flushed_before_the_clock_starts(stand_in):
    stand_in(log="calls.txt")
    bench("-k", "scatter")
    calls = [name for name in Path("calls.txt").read_text().split() if name.startswith("cu")]
    timed = [calls[at - 3 : at + 2] for at, name in enumerate(calls) if name == "cuLaunchKernel"][
        1:
    ]
    sample = [
        "cuMemcpyDtoDAsync",
        "cuMemsetD8Async",
        "cuEventRecord",
        "cuLaunchKernel",
        "cuEventRecord",
    ]
    assert timed == [sample] * 15
    assert calls.count("cuMemAlloc") == calls.count("cuMemFree")


def test_the_gates_are_collected_without_pyelftools(stand_in):
    Path("elftools.py").write_text("raise ImportError('not installed')\n")
    options = "-m", "gpu", "--collect-only", "-q", "-p", "no:cacheprovider", *LEAN_PLUGINS[2:]
    done = python(
        "-m",
        "pytest",
        "-c",
        ROOT / "pyproject.toml",
        *options,
        ROOT / "tests",
        ROOT / "conformance",
    )
    assert (done.returncode, "test_a_form_computes_as_emulated" in done.stdout) == (0, True), (
        done.stdout
    )


def test_a_fault_on_a_gpu_is_not_shrunk(stand_in):
    stand_in(log="calls", faults=True)
    done = gates("-m", "gpu", "-k", "a_form_computes and FSEL and 0x208")
    (result,) = Results.load(Path("sassgate-out/results.json")).results
    assert (done.returncode, Path("calls").read_text().count("cuLaunchKernel")) == (1, 1)
    assert result.test.startswith("test_gpu.py::test_a_form_computes_as_emulated[FSEL/0x208 ")
    assert "in: FSEL " in result.reason

    Path("calls").unlink()
    assert (
        script("""
        import conformance, strategies
        with pytest.raises(KernelFault):
            build = lambda problem: rk.build_gradient_update(problem.elements)
            conformance.verify_all(build, strategies.problems("update"), device="gpu")
        print(open("calls").read().count("cuLaunchKernel"))
    """)
        == 1
    )


def test_a_gpu_tries_every_poison(stand_in):
    stand_in(gpus=["sm_86"])
    assert "depend on what it held before" in script("""
        from conformance import WrongAnswer
        from tests.planted import kernel_for
        kernel = kernel_for(rk.Problem("softmax", width=3), "ADDS_ZERO_TIMES_OUTPUT")
        assert right(kernel_for(rk.Problem("softmax", width=3), "NONE"))
        with pytest.raises(WrongAnswer) as raised:
            right(kernel)
        print(json.dumps(str(raised.value)))
    """)


def test_the_copy_peer_moves_the_kernels_own_data(stand_in):
    assert script("""
        from contextlib import ExitStack
        from conformance.gpu import driver, launching, peers
        from conformance.bench import gpu as timing
        kernel, device, copied = rk.build_scatter(4, 64, 9), driver.Driver(0), []
        request = open_gpu().request(kernel, timing.Inputs(kernel).before, "native")
        with ExitStack() as resources:
            loaded = launching.Loaded(device, request, resources)
            copy, call = peers.device_copy(device, loaded, kernel.contract, resources), device.call
            device.call = lambda name, target, source, size, stream: copied.extend([source, size])
            copy()
            device.call = call
            source = device.download(*copied).view(np.float32)
        print(json.dumps(bool(np.isin(source, request.arguments[1]).all() and source.all())))
    """)


@pytest.mark.parametrize("case", [case for case in timing.CASES if "matmul" not in case])
def test_a_case_that_memory_bounds_is_several_times_any_l2(case):
    buffers = (each for each in timing.CASES[case]().contract.arguments if hasattr(each, "extent"))
    assert sum(each.extent * np.dtype(each.dtypes[0]).itemsize for each in buffers) >= 192 * 2**20


@pytest.mark.parametrize(("arch", "controls"), [("sm_89", "kept"), ("sm_90", "derived")])
def test_a_kernel_keeps_its_controls_on_its_own_architecture(stand_in, arch, controls):
    stand_in(gpus=[arch])
    assert script("""
        from dataclasses import replace
        from encoder.cubin import read_cubin
        from encoder.image import encode_program
        product = rk.build_matmul(32, 32, 64)
        arguments = make_arguments(product.contract, "normal")
        said = verify(product, *arguments, device="gpu").controls

        unwaiting = [each.scheduled(each.control._replace(wait=0)) for each in product.instructions]
        broken = replace(product, image=encode_program(unwaiting))
        loaded = read_cubin(open_gpu().cubin_for(broken)).instructions[1 : len(unwaiting) + 1]
        print(json.dumps([said, [a.control for a in loaded] == [b.control for b in unwaiting]]))
    """) == [controls, controls == "kept"]


@pytest.mark.parametrize("arch", sampled(["sm_90", "sm_120", "sm_121"], 1, "raw words"))
def test_raw_words_of_a_later_architecture_run_from_their_own_offsets(stand_in, arch):
    stand_in(gpus=[arch])
    script(f"""
        from conformance import load_kernel
        from encoder import assemble, disassemble
        from encoder.lowering import lower
        scatter = lower(rk.build_scatter(3, 40, 2), {arch!r})
        text, offsets = disassemble(scatter.image, {arch!r}), [0x500, 0x520, 0x528]
        for each, offset in zip(scatter.parameters, offsets):
            usual = scatter.parameter_base + each.offset
            text = text.replace(f"[{{usual:#x}}]", f"[{{offset:#x}}]")
        kernel = load_kernel(
            assemble(text, {arch!r}), grid=3, block=40, args=["destination", "source", "ids"],
            contract=scatter.contract, arch={arch!r}, offsets=offsets,
        )
        assert right(kernel, "emulator") and right(kernel)
        assert open_gpu().controls_of(kernel, "native") == "kept"
        print(0)
    """)
