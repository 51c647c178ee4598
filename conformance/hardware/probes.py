"""One small experiment for each assumption about the hardware that no vendor tool can settle."""

import hashlib
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from conformance.emulator import execute
from conformance.fault import KernelFault
from conformance.gpu.device import Gpu
from conformance.gpu.errors import GpuUnavailable
from conformance.hardware.assumed_words import (
    ASSUMED_WORDS,
    DYNAMIC_SHARED_BYTES,
    GRID,
    AssumedWord,
)
from conformance.hardware.experiments import EXPERIMENTS, SOURCE, Experiment
from conformance.judge.launching import launch
from conformance.judge.running import run
from conformance.suite.corpus import target_of
from encoder import Parameter, assemble, vendor
from encoder.arch import Arch, get_arch
from encoder.errors import BadInput
from encoder.lowering import Choices
from reference_kernels import Kernel
from reference_kernels.model.contract import Array, U
from reports.hardware import ProbeResult
from strategies.generated import program_arguments, program_around

_DEADLINE_SECONDS = 10
_WORDS_SHOWN = 24
_PUBLISHED_TABLES = {
    "EX2": "b2a42c4a626469c986e33e43f16f41bde9d84de94347cd9ceaa1bd68d36bcdf0",
    "RCP": "c408381446132e07fa5581e930dc33fb790bea7ec4276ef3621e322df2492a55",
}
"""SHA-256 of all 2^23 results in one binade, as others dumped them from an RTX 4090."""
_ERROR_LIMITS = {"EX2": 2.5, "RCP": 1.7}
_EXCHANGE = (
    "STS [R0.X4], R9; BAR.SYNC.DEFER_BLOCKING 0x0; LDS R20, [R6]; BAR.SYNC.DEFER_BLOCKING 0x0"
)


class _Refuted(Exception):
    """The GPU did not do what a probe assumes."""


class _NothingAssumed(Exception):
    """The emulator assumes nothing, so there is only what the GPU did."""


def _elementwise(body: str, elements: int) -> Kernel:
    """A kernel that runs `body` on each element, held in R4. Lowering supplies the controls."""
    text = f"""
        S2R R0, SR_TID.X
        S2R R1, SR_CTAID.X
        IMAD R0, R1, 0x100, R0
        MOV R1, 0x4
        IMAD.WIDE.U32 R2, R0, R1, c[0x0][0x160]
        LDG.E R4, [R2]
        {body}
        STG.E [R2], R4
        EXIT
    """
    return Kernel(
        name="probe",
        image=assemble(text),
        parameters=(Parameter("data", 0),),
        registers=8,
        grid=(elements // 256,),
        block=(256,),
    )


def _cubin_loads(gpu: Gpu) -> str:
    empty = Kernel(name="probe", image=assemble("EXIT"), registers=8, grid=(1,), block=(32,))
    gpu.run(empty, [], "native", deadline=_DEADLINE_SECONDS)
    return f"a cubin of ours for {gpu.native_arch} was loaded and launched"


def _agrees(
    body: str, choices: Choices, gpu: Gpu, inputs: Callable[[Array], Array] = np.asarray
) -> str:
    kernel, expected, actual = program_around(body), program_arguments(0), program_arguments(0)
    expected[1], actual[1] = inputs(np.asarray(expected[1])), inputs(np.asarray(actual[1]))
    execute(kernel, kernel.bind(*expected), tensor_core=gpu.native_arch)
    gpu.run(kernel, kernel.bind(*actual), "native", deadline=_DEADLINE_SECONDS, choices=choices)
    if wrong := int(np.sum(expected[0] != actual[0])):
        raise _Refuted(f"{wrong} words differ from the emulator's")
    return "bit for bit as on the emulator"


def _tiny_bfloat16(words: Array) -> Array:
    """Operands near 2^-68, whose products straddle the exponent floor, and zero accumulators."""
    tiny = words & 0x83FF83FF | 0x1C001C00
    tiny[:, 8:12] = 0
    return np.asarray(tiny)


def _mufu_table(function: str, gpu: Gpu) -> tuple[Array, Array]:
    """The results for every argument of one binade, and their exact values."""
    arguments = np.arange(2**23) / 2**23 + (1 if function == "RCP" else 0)
    results = arguments.astype(np.float32)
    gpu.run(_elementwise(f"MUFU.{function} R4, R4", len(results)), [results], "native")
    return results, np.exp2(arguments) if function == "EX2" else 1 / arguments


def _mufu_digest(function: str, gpu: Gpu) -> str:
    digest = hashlib.sha256(_mufu_table(function, gpu)[0].tobytes()).hexdigest()
    if digest != _PUBLISHED_TABLES[function]:
        raise _Refuted(f"its digest is {digest}")
    return digest


def _mufu_error(function: str, gpu: Gpu) -> str:
    results, exact = _mufu_table(function, gpu)
    worst = np.max(np.abs(results - exact) / exact) / U
    if not worst <= _ERROR_LIMITS[function]:
        raise _Refuted(f"the largest relative error is {worst:.2f} u")
    return f"the largest relative error is {worst:.2f} u"


def _word_agrees(word: AssumedWord, gpu: Gpu) -> str:
    cubin = vendor.ptxas(word.ptx(get_arch(gpu.native_arch)), gpu.native_arch)
    real, emulated = np.zeros((2, GRID), np.uint32)
    read = partial(
        launch,
        cubin,
        grid=GRID,
        block=1,
        shared_bytes=DYNAMIC_SHARED_BYTES,
        cluster=word.cluster,
        checks=False,
    )
    read(args=[real], device="gpu", deadline=_DEADLINE_SECONDS)
    found = f"by block it is {real.tolist()}"
    try:
        read(args=[emulated])
    except KernelFault as fault:
        raise _NothingAssumed(f"{found}, and on the emulator: {fault}") from None
    if (real != emulated).any():
        raise _Refuted(f"{found}, and on the emulator {emulated.tolist()}")
    return found


def _outcome(experiment: Experiment, device: str, arch: Arch) -> Array | KernelFault:
    """Most are races, or worse, so nothing is checked."""
    options: dict[str, Any] = {"device": device, "checks": False}
    options |= {"deadline": _DEADLINE_SECONDS} if device == "gpu" else {}

    def launch_one(code: str | Kernel, *arguments: object, **sizes: Any) -> object:
        if isinstance(code, Kernel):
            return run(code, *arguments, **options)
        return launch(SOURCE, code, arch=target_of(arch), **sizes, **options)

    try:
        return experiment.run(launch_one, arch)
    except KernelFault as fault:
        return fault


def _experiment_agrees(experiment: Experiment, gpu: Gpu) -> str:
    real, emulated = (
        _outcome(experiment, each, get_arch(gpu.native_arch)) for each in ("gpu", "emulator")
    )
    if isinstance(emulated, KernelFault) and emulated.is_inconclusive:
        raise _NothingAssumed(f"on the emulator: {emulated}")
    if isinstance(real, KernelFault):
        if isinstance(emulated, KernelFault):
            return f"both fault: {real.kind} on the GPU, and {emulated.kind} on the emulator"
        raise _Refuted(f"only the GPU faults: {real}")
    if isinstance(emulated, KernelFault):
        raise _Refuted(f"the GPU ran it, and on the emulator: {emulated}")
    wrong = np.flatnonzero(real != emulated)
    if experiment.is_race:
        if not len(wrong):
            raise _Refuted("the copy had ended first")
        return "what the copy read had been overwritten"
    if len(wrong):
        shown = (f"{at} is {real[at]:#x} and not {emulated[at]:#x}" for at in wrong[:_WORDS_SHOWN])
        raise _Refuted(f"{len(wrong)} words differ from the emulator's: {', '.join(shown)}")
    return "bit for bit as on the emulator"


_WORDS = {f"{name} is as emulated": word for name, word in ASSUMED_WORDS.items()}
PROBES: dict[str, Callable[[Gpu], str]] = {
    "our cubin loads": _cubin_loads,
    "global accesses work with a descriptor": partial(_agrees, "NOP", Choices()),
    "global accesses work without one": partial(_agrees, "NOP", Choices(plain_addresses=True)),
    "shared addresses work unscaled": partial(
        _agrees, f"IMAD R6, R0, 0x4, RZ; {_EXCHANGE}", Choices()
    ),
    "shared addresses work scaled": partial(
        _agrees, f"SHF.R.U32.HI R6, RZ, 0x2, R7; {_EXCHANGE}", Choices(scaled_shared=True)
    ),
    "tiny BF16 sums follow the exponent floor": partial(
        _agrees, "HMMA.16816.F32.BF16 R16, R8, R12, R16", Choices(), inputs=_tiny_bfloat16
    ),
    **{
        f"MUFU.{name} is the published table": partial(_mufu_digest, name)
        for name in _PUBLISHED_TABLES
    },
    **{
        f"MUFU.{name} is within {limit} u": partial(_mufu_error, name)
        for name, limit in _ERROR_LIMITS.items()
    },
    **{assumption: partial(_word_agrees, word) for assumption, word in _WORDS.items()},
    **{assumption: partial(_experiment_agrees, each) for assumption, each in EXPERIMENTS.items()},
}
_ARCHITECTURES = {
    **{assumption: range(word.first_sm, 1000) for assumption, word in _WORDS.items()},
    **{assumption: each.architectures for assumption, each in EXPERIMENTS.items()},
}


def assumptions_on(gpu: Gpu) -> list[str]:
    return [each for each in PROBES if gpu.sm in _ARCHITECTURES.get(each, [gpu.sm])]


def run_probe(assumption: str, gpu: Gpu) -> ProbeResult:
    try:
        return ProbeResult(assumption, "passed", PROBES[assumption](gpu))
    except (_Refuted, KernelFault) as error:
        return ProbeResult(assumption, "failed", str(error))
    except (
        _NothingAssumed,
        BadInput,
        GpuUnavailable,
        vendor.ToolMissing,
        vendor.ToolFailed,
    ) as error:
        return ProbeResult(assumption, "not run", str(error))
