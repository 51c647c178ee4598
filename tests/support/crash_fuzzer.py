"""Runs random words, and damaged cubins and launches. None may crash or touch other memory.

    python -m tests.support.crash_fuzzer SEED CASES ARCH

Every buffer and every piece of the emulator's own state ends, or begins, at a page that cannot be
touched. It prints how many cases ended in each way. After a crash, `-v` shows which case it was.
"""

import ctypes
import faulthandler
import json
import mmap
import random
import sys
from collections import Counter
from dataclasses import replace

import numpy as np

import conformance
from conformance.emulator import execute
from conformance.emulator.core import attempt
from conformance.emulator.memory.allocation import Allocator
from conformance.emulator.native.records import address_of
from conformance.suite.corpus import CASES, target_of
from conformance.tensor_maps import USED_BYTES
from encoder import EncodingError, Parameter, assemble
from encoder.arch import get_arch
from encoder.cubin import elf
from encoder.instruction import decode
from encoder.table.lookup import forms_by_opcode
from reference_kernels import Kernel
from reference_kernels.model.structs import Struct
from tests.support.nvcc import cubin_of

ACTING_UNITS = "CONTROL", "MBARRIER", "BULK", "WARPGROUP"
EDGES = [
    0,
    1,
    4,
    16,
    31,
    32,
    255,
    1024,
    2**15,
    2**16,
    2**24 - 1,
    2**31 - 1,
    2**31,
    2**32 - 16,
    2**32 - 1,
]
KERNELS = (
    "missing_fence",
    "unwritten_stack",
    "read_beside_atomics",
    "missing_syncwarp",
    "padded_copy",
)
ASYNCHRONOUS = [
    each
    for each in CASES.values()
    if each.source.stem in ("bulk", "clusters", "warpgroups", "pipeline")
]
PROTECT = ctypes.CDLL(None).mprotect
PROTECT.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int


def fenced(size, rng, alignment=1):
    """Zeros that lie against a page which cannot be touched, at one end or the other."""
    room = size + -size % mmap.PAGESIZE
    whole = np.frombuffer(mmap.mmap(-1, room + 2 * mmap.PAGESIZE, mmap.MAP_PRIVATE), np.uint8)
    for start in (0, room + mmap.PAGESIZE):
        assert PROTECT(address_of(whole) + start, mmap.PAGESIZE, 0) == 0
    start = mmap.PAGESIZE + rng.choice([0, (room - size) // alignment * alignment])
    return whole[start : start + size]


def fence_the_emulator(rng):
    def zeros(self, size, *, is_dense=False):
        self._owned.append(fenced(size, rng, 8))
        return self._owned[-1]

    Allocator.zeros = zeros
    Allocator.reserve = lambda self, size, **options: address_of(zeros(self, size))


def random_word(rng, arch, spellings):
    """One that decodes. Its registers are mostly those that the prologue has set."""
    forms = [*spellings]
    acting = [form for form in forms if form.traits.space or form.unit.name in ACTING_UNITS]
    while True:
        form = rng.choice(rng.choice([forms, acting, acting]))
        word = (
            form.opcode
            | form.fixed
            | rng.choice(spellings[form])
            | rng.choice([7, 7, 7, 0, 9]) << 12
        )
        word |= rng.getrandbits(23) << 105 if rng.random() < 0.3 else 63 << 110
        for field in (field for slot in form.slots for field in slot.fields):
            if field.width == 8:
                value = rng.choice([2, 4, 6, 8, 12, 2, 4, 255, rng.getrandbits(8)])
            else:
                small = 4 * rng.randrange(-4, 12)
                value = rng.choice(
                    [0, 0, 0, 4, small, small, rng.choice(EDGES), rng.getrandbits(64)]
                )
            held = (value * field.scale - field.lowest) % (field.scale << field.width)
            word |= field.put(field.lowest + held)
        try:
            decode(word, arch)
        except EncodingError:
            continue
        return word


def prologue(rng, arch):
    """Pointers in R2 and R4, offsets or generic addresses in the rest, and some predicates."""
    windows = arch.shared_window_offset or 0, arch.local_window_offset
    high = [f"LDC {{}}, c[0x0][{offset + 4:#x}]" for offset in windows]
    high += ["MOV {}, RZ", f"MOV {{}}, {rng.choice(EDGES)}"]
    shared = arch.reserved_shared_bytes
    uniform_load = "LDCU" if arch.sm >= 120 else "ULDC"
    return f"""
        S2R R0, SR_TID.X
        MOV R1, {rng.choice([0, 1, 2, 4, 8, 16, rng.choice(EDGES)])}
        LDC.64 R2, c[0x0][{arch.parameter_base:#x}]
        LDC.64 R4, c[0x0][{arch.parameter_base + 8:#x}]
        IMAD.WIDE R2, R0, R1, R2
        IMAD.WIDE R4, R0, R1, R4
        IMAD R6, R0, R1, {shared:#x}
        {rng.choice(high).format("R7")}
        LDC R8, c[0x0][{arch.stack_offset:#x}]
        IMAD R8, R0, R1, R8
        MOV R9, {rng.choice([16, 64, 512])}
        IMAD R8, R9, -1, R8
        {rng.choice(high).format("R9")}
        MOV R12, {rng.choice(EDGES)}
        MOV R13, RZ
        {uniform_load}.64 UR4, c[0x0][{arch.descriptor_offset:#x}]
        {uniform_load}.64 UR2, c[0x0][{arch.parameter_base:#x}]
        UMOV UR6, {rng.choice([16, 64, rng.choice(EDGES)])}
        UMOV UR8, {shared + rng.choice([0, 16, 4096])}
        UMOV UR9, {shared + rng.choice([0, 128])}
        UMOV UR12, {rng.choice(EDGES)}
        ISETP.LT.AND P0, PT, R0, {rng.randrange(64)}, PT
        LOP3.LUT P1, RZ, R0, {rng.randrange(8)}, RZ, 0xc0, !PT
    """


def options_of(rng):
    return {
        "step_budget": rng.choice([50, 3000]),
        "checks": rng.random() < 0.8,
        "allow": rng.choice([(), ("undefined",), ("undefined", "same-value")]),
        "schedule": rng.choice([None, rng.getrandbits(32)]),
        "trace": rng.choice([None] * 9 + [conformance.Trace()]),
    }


def buffers(rng):
    return [fenced(rng.choice([0, 3, 128, 1001, 4096, 20_000]), rng) for _ in range(2)]


def run_random_words(rng, arch, spellings):
    words = [random_word(rng, arch, spellings) for _ in range(rng.randrange(1, 7))]
    kernel = Kernel(
        image=assemble(prologue(rng, arch), arch.name)
        + b"".join(word.to_bytes(16, "little") for word in words)
        + assemble("STG.E desc[UR4][R2.64], R0", arch.name) * (rng.random() < 0.3)
        + assemble("EXIT", arch.name) * (rng.random() < 0.9),
        parameters=(Parameter("out", 0), Parameter("in", 8)),
        arch=arch.name,
        registers=255,
        shared_bytes=rng.choice([0, 5, 130, 4096]),
        local_bytes=rng.choice([0, 8, 1024]),
        grid=rng.choice([1, 3, 70]),
        block=rng.choice([1, 32, 33, 96, 128]),
    )
    return execute(kernel, buffers(rng), **options_of(rng)).notes


def run_damaged_cubin(rng, arch, spellings):
    cubin = bytearray(cubin_of("bugs.cu", arch=arch.name))
    for _ in range(damage := rng.choice([1, 3, 30, 100])):
        at = rng.randrange(len(cubin))
        cubin[at] = rng.choice([cubin[at] ^ 1 << rng.randrange(8), 0, 255, rng.getrandbits(8)])
    # Mostly with the bug and with enough threads, so that races are reported too.
    args = [buffers(rng)[0], rng.choice([0, 0, 0, 0, 1, -1])]
    sizes = {"grid": rng.choice([1, 3, 3]), "block": rng.choice([1, 32, 64, 64]), "args": args}
    # The hazard check would turn most badly damaged code away before it ran.
    options = options_of(rng) | {"checks": rng.random() < (0.9 if damage < 30 else 0.3)}
    conformance.launch(bytes(cubin), rng.choice(KERNELS), **sizes, **options)


def damaged(rng, value):
    """An argument with some bits flipped. A buffer keeps its own."""

    def flipped(contents, count):
        bits = sum({1 << rng.randrange(8 * count) for _ in range(rng.choice([1, 3]))})
        return (int.from_bytes(contents, "little") ^ bits).to_bytes(len(contents), "little")

    if isinstance(value, Struct):
        return replace(value, contents=flipped(value.contents, USED_BYTES))
    if isinstance(value, bytes):
        return flipped(value, len(value))
    if isinstance(value, np.uint64):
        return np.frombuffer(flipped(value.tobytes(), 8), np.uint64)[0]
    return rng.choice(EDGES) if isinstance(value, int) else value


def run_damaged_launch(rng, arch, spellings):
    """Random words seldom get as far as a whole copy or product, and these kernels do."""
    case = rng.choice([each for each in ASYNCHRONOUS if each.runs_on(arch)])
    cubin, launches = bytearray(cubin_of(case.source, target_of(arch))), []
    case.failure_on(lambda *args, **sizes: launches.append((args, sizes)))
    args, sizes = launches[0]
    code = elf.parse(bytes(cubin)).section(f".text.{case.name}")
    for _ in range(rng.choice([0, 1, 4])):
        operand = rng.choice([2, 3, 4, 5, 6, 8])
        cubin[code.offset + rng.randrange(0, code.size, 16) + operand] ^= 1 << rng.randrange(8)
    args = [damaged(rng, each) if rng.random() < 0.3 else each for each in args]
    if rng.random() < 0.1:
        sizes["block"] = rng.choice([1, 33, 96, 160])
    conformance.launch(bytes(cubin), case.name, args=args, **sizes, **options_of(rng))


def main(seed, cases, arch):
    faulthandler.enable()
    rng, outcomes = random.Random(seed), Counter()
    fence_the_emulator(random.Random(seed))
    # Each new shape of instruction takes time to compile, so one run keeps to a few modifiers.
    spellings = {
        form: rng.choices([*form.spellings.values()], k=1 + cases // 20_000)
        for forms in forms_by_opcode(arch).values()
        for form in forms
    }
    ways = [run_random_words] * 4 + [run_damaged_cubin] + [run_damaged_launch] * (arch.sm >= 90)
    for case in range(cases):
        if "-v" in sys.argv:
            print(case, flush=True)
        attempt.HOT = rng.choice([2**17] * 99 + [1])
        attempt._FEW_THREADS = rng.choice([0, 2**11])
        try:
            rng.choice(ways)(rng, arch, spellings)
        except conformance.KernelFault as fault:
            outcomes[fault.kind] += 1
        except conformance.BadInput:
            outcomes["bad input"] += 1
        else:
            outcomes["ran"] += 1
    print(json.dumps(outcomes))


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), get_arch(sys.argv[3]))
