"""Runs random words and damaged cubins, of which none may crash the process or touch other memory.

    python -m tests.support.crash_fuzzer SEED CASES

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

import numpy as np

import conformance
from conformance.emulator import execute
from conformance.emulator.core import attempt
from conformance.emulator.memory.allocation import Allocator
from conformance.emulator.native.records import address_of
from encoder import EncodingError, Parameter, assemble
from encoder.arch import SM86
from encoder.instruction import decode
from encoder.table.lookup import forms_by_opcode
from reference_kernels import Kernel
from tests.support.nvcc import cubin_of

FORMS = [form for forms in forms_by_opcode(SM86).values() for form in forms]
ACTING = [form for form in FORMS if form.traits.space or form.unit.name == "CONTROL"]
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


def random_word(rng, spellings):
    """One that decodes. Its registers are mostly those that the prologue has set."""
    while True:
        form = rng.choice(rng.choice([FORMS, ACTING, ACTING]))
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
            word |= value << field.low & field.mask
        try:
            decode(word)
        except EncodingError:
            continue
        return word


def prologue(rng):
    """Pointers in R2 and R4, offsets or generic addresses in the rest, and some predicates."""
    high = ["RZ", "c[0x0][0x1c]", "c[0x0][0x24]", hex(rng.choice(EDGES))]
    return f"""
        S2R R0, SR_TID.X
        MOV R1, {rng.choice([0, 1, 2, 4, 8, 16, rng.choice(EDGES)])}
        IMAD.WIDE R2, R0, R1, c[0x0][0x160]
        IMAD.WIDE R4, R0, R1, c[0x0][0x168]
        IMAD R6, R0, R1, RZ
        MOV R7, {rng.choice(high)}
        IADD3 R8, R6, c[0x0][0x28], RZ
        IADD3 R8, R8, -{rng.choice([16, 64, 512])}, RZ
        MOV R9, {rng.choice(high)}
        MOV R12, {rng.choice(EDGES)}
        MOV R13, RZ
        ULDC.64 UR4, c[0x0][0x118]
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


def run_random_words(rng, spellings):
    words = [random_word(rng, spellings) for _ in range(rng.randrange(1, 7))]
    kernel = Kernel(
        image=assemble(prologue(rng))
        + b"".join(word.to_bytes(16, "little") for word in words)
        + assemble("EXIT") * (rng.random() < 0.9),
        parameters=(Parameter("out", 0), Parameter("in", 8)),
        registers=255,
        shared_bytes=rng.choice([0, 5, 130, 4096]),
        local_bytes=rng.choice([0, 8, 1024]),
        grid=rng.choice([1, 3, 70]),
        block=rng.choice([1, 32, 33, 96]),
    )
    return execute(kernel, buffers(rng), **options_of(rng)).notes


def run_damaged_cubin(rng, spellings):
    cubin = bytearray(cubin_of("bugs.cu"))
    for _ in range(rng.choice([1, 3, 30, 100])):
        at = rng.randrange(len(cubin))
        cubin[at] = rng.choice([cubin[at] ^ 1 << rng.randrange(8), 0, 255, rng.getrandbits(8)])
    args = [buffers(rng)[0], rng.choice([0, 1, -1])]
    sizes = {"grid": rng.choice([1, 3]), "block": rng.choice([1, 64]), "args": args}
    # The hazard check would turn most damaged code away before it ran.
    options = options_of(rng) | {"checks": rng.random() < 0.3}
    conformance.launch(bytes(cubin), rng.choice(KERNELS), **sizes, **options)


def main(seed, cases):
    faulthandler.enable()
    rng, outcomes = random.Random(seed), Counter()
    fence_the_emulator(random.Random(seed))
    # Each new shape of instruction takes time to compile, so one run keeps to a few modifiers.
    spellings = {
        form: rng.choices([*form.spellings.values()], k=1 + cases // 20_000) for form in FORMS
    }
    for case in range(cases):
        if "-v" in sys.argv:
            print(case, flush=True)
        attempt.HOT = rng.choice([2**17] * 99 + [1])
        attempt._FEW_THREADS = rng.choice([0, 2**11])
        try:
            rng.choice([run_random_words] * 4 + [run_damaged_cubin])(rng, spellings)
        except conformance.KernelFault as fault:
            outcomes[fault.kind] += 1
        except conformance.BadInput:
            outcomes["bad input"] += 1
        else:
            outcomes["ran"] += 1
    print(json.dumps(outcomes))


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]))
