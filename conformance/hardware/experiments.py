"""Small launches on which a GPU must agree with the emulator, if what that assumes of SM90 is so.

Each takes a function that launches on one device, and returns the array that shows what happened.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from conformance.subjects.mapping import tensor_map
from encoder import Parameter, assemble
from encoder.arch import Arch
from encoder.hazards.scheduler import schedule
from encoder.image import decode_program, encode_program, with_labels
from encoder.instruction import instruction
from reference_kernels import Kernel
from reference_kernels.model.contract import Array

SOURCE = Path(__file__).with_suffix(".cu")
_SHOWN_WORDS = 514
Launch = Callable[..., object]
"""It takes the name of a kernel of SOURCE and then as `launch`, or a Kernel and its array."""


class Experiment(NamedTuple):
    run: Callable[[Launch, Arch], Array]
    architectures: range = range(90, 1000)
    is_race: bool = False
    """If so the GPU must differ from the emulator, where a copy ends at once."""


_ONLY_SM90 = range(90, 91)


def _output(
    name: str, words: int, *arguments: object, **sizes: Any
) -> Callable[[Launch, Arch], Array]:
    def run(launch: Launch, _: Arch) -> Array:
        launch(
            name,
            args=[out := np.zeros(words, np.uint32), *arguments],
            **{"grid": 1, "block": 32} | sizes,
        )
        return out

    return run


def _box(
    corner: tuple[int, int], dtype: type = np.uint16, *, stores: bool = False, **options: Any
) -> Experiment:
    """Of 8 rows of 32 bytes, in a tensor of 6 rows of 64."""

    def run(launch: Launch, arch: Arch) -> Array:
        words = np.arange(96, dtype=np.uint32) * 0x00800800 + 0x3F801000  # With ties of TF32.
        words[:4] = 0x7FC00001, 0x7F800001, 0x00001800, 0x7F7FFFFF
        tensor: Array = words.view(dtype).reshape(6, -1)
        mapped = tensor_map(tensor, (8, 32 // tensor.itemsize), **options)
        shown = _output("box", _SHOWN_WORDS, mapped, *corner, int(stores))(launch, arch)
        return np.concatenate([shown, words])

    return Experiment(run)


def _known_fields(launch: Launch, arch: Arch) -> Array:
    """All but the address, and the bits of the third word that mean nothing to the emulator."""
    tensor = np.zeros((3, 5, 40), np.float32)[..., :37]
    options: dict[str, Any] = {
        "swizzle": 64,
        "element_strides": (1, 2, 1),
        "fill": "nan",
        "tf32": True,
    }
    words = _output("own_map", 32, tensor_map(tensor, (2, 4, 16), **options))(launch, arch)
    return np.concatenate([words[2:3] & 0x1FFF1, words[3:15]])


def _remote(action: int, target: int, mbarrier: int) -> Experiment:
    sources, sizes = np.arange(8, dtype=np.uint32), {"grid": 4, "cluster": 4}
    return Experiment(
        _output("remote", 4 * _SHOWN_WORDS, sources, action, target, mbarrier, **sizes)
    )


def _subnormal_sums(launch: Launch, _: Arch) -> Array:
    out = np.arange(32, dtype=np.uint32) << 19
    launch("reduce_singles", args=[out, out[::-1] ^ np.uint32(1 << 31)], grid=1, block=32)
    return out


def _exits(launch: Launch, arch: Arch) -> Array:
    words, blocks = 24 * 1024, 600
    sizes = {"grid": blocks, "block": 1024, "shared_bytes": 4 * words}
    return _output("exit_while_storing", blocks * words, words, **sizes)(launch, arch)


def _layout(kind: int, swizzle: int, start: int, base: int = 0) -> Experiment:
    mode = (0, 128, 64, 32).index(swizzle)
    descriptor = start // 16 | 0x810 // 16 << 16 | 0x430 // 16 << 32 | base << 49 | mode << 62
    return Experiment(
        _output("layout_of_b", 1024, np.uint64(descriptor), kind, block=128), _ONLY_SM90
    )


def _rounded_sums(launch: Launch, arch: Arch) -> Array:
    """Each byte is an FP8 near 1, and the top of a wider float that is finite."""
    parts = np.random.default_rng(0).integers(0, 256, 4 * 14 * 128, np.uint8) & 0x8F | 0x30
    return _output("rounded_sums", 7 * 8 * 128, parts.view(np.uint32), block=128)(launch, arch)


def _in_sass(body: str, first_word: int = 0, **options: Any) -> Experiment:
    """For what ptxas never shows apart. `body` leaves R4 and R5, and P0 holds from lane 5 on."""

    def run(launch: Launch, arch: Arch) -> Array:
        text = f"""
            S2R R0, SR_TID.X
            {"ULDC" if arch.sm < 100 else "LDCU"}.64 UR4, c[0x0][{arch.descriptor_offset:#x}]
            LDC.64 R2, c[0x0][{arch.parameter_base:#x}]
            IMAD.WIDE.U32 R2, R0, 0x8, R2
            ISETP.GE.AND P0, PT, R0, 0x5, PT
            PLOP3.LUT P1, PT, PT, PT, PT, 0x80, 0x0
            MOV R4, RZ
            MOV R5, RZ
            {body.replace("; ", chr(10))}
            STG.E.64 desc[UR4][R2.64], R4
            EXIT
        """
        program = schedule(with_labels(decode_program(assemble(text, arch.name), arch)), arch)
        fence = instruction("FENCE.VIEW.ASYNC.S", arch=arch).form  # It is given no scoreboard.
        program = [each.sets(0).stalls(2) if each.form == fence else each for each in program]
        kernel = Kernel(
            name="probe", image=encode_program(program), arch=arch.name, registers=16,
            parameters=(Parameter("out", 0),), parameter_base=arch.parameter_base,
            grid=(1,), block=(32,), shared_bytes=0x8000,
        )  # fmt: skip
        launch(kernel, out := np.zeros(first_word + 64, np.uint32))
        return out[first_word:]

    return Experiment(run, **options)


_SHOW = "MOV R4, UR6; SEL R5, RZ, 0x1, !P1"
_PUBLISH = (
    "MEMBAR.ALL.CTA; FENCE.VIEW.ASYNC.S; DEPBAR.LE SB0, 0x0; "
    "R2UR UR8, R2; R2UR UR9, R3; UMOV UR6, 0x400"
)
_FINISH = "[B------:R0:W-:-:S01] UTMACMDFLUSH; DEPBAR.LE SB0, 0x0; EXIT"
_ADD_ONES = (
    f"MOV R6, 0x1; MOV R7, 0x1; STS.64 [0x400], R6; STS.64 [0x408], R6; {_PUBLISH}; "
    f"UMOV UR7, 0x1; UBLKRED.G.S.ADD [UR8], [UR6], UR7; {_FINISH}"
)
# The write to UR6 waits for the copy's scoreboard. The last of its 28 KiB is changed after that.
_OVERTAKE = (
    "MOV R6, 0x1; IMAD.SHL.U32 R7, R0, 0x8, RZ; "
    + "".join(f"STS.64 [R7+{at:#x}], R4; " for at in range(0x400, 0x7400, 0x100))
    + f"{_PUBLISH}; UMOV UR7, 0x700; UBLKCP.G.S [UR8], [UR6], UR7; "
    + f"UMOV UR6, 0x0; STS [0x73fc], R6; {_FINISH}"
)
_pool = partial(_output, "register_pool", 128, block=384)

EXPERIMENTS = {
    "ELECT picks the lowest lane whose guard holds": _in_sass(f"@P0 ELECT P1, UR6, PT; {_SHOW}"),
    "R2UR marks the lanes that differ from the first": _in_sass(
        f"SHF.R.U32.HI R6, RZ, 0x1, R0; @P0 R2UR P1, UR6, R6; {_SHOW}"
    ),
    "BRA.U.ANY takes every lane": _in_sass("@P0 BRA.U.ANY `(over); MOV R4, 0x1; over:"),
    "a bulk copy runs once for a warp": _in_sass(_ADD_ONES),
    "a copy's scoreboard frees its registers and not its source": _in_sass(
        _OVERTAKE, 0x7000 // 4 - 1, is_race=True
    ),
    "SR_CgaSize is 0": _in_sass("CS2R.32 R4, SR_CgaSize", architectures=range(100, 1000)),
    "F2FP puts the low half of C above two FP8s": _in_sass(
        "MOV R6, 0x3f800000; MOV R7, 0x11223344; "
        "F2FP.SATFINITE.E4M3.F32.PACK_AB_MERGE_C R4, R6, RZ, R7"
    ),
    "each active lane arrives at an mbarrier": Experiment(_output("every_lane_arrives", 2)),
    "the driver's tensor map has the fields of ours": Experiment(_known_fields),
    "a row narrower than its swizzle takes all of that width": _box((0, 0), swizzle=128),
    "a load's element stride along a row is ignored": _box((0, 0), element_strides=(1, 2)),
    "the NaN that fills a box is 0x7ff7 in each half": _box((8, -1), np.float32, fill="nan"),
    "a map of TF32 rounds to nearest even": _box((0, 0), np.float32, tf32=True),
    "a box must start at a multiple of 16 bytes in its row": _box((1, 0)),
    "a store may not start at a negative coordinate": _box((0, -1), stores=True),
    "a bulk sum of FP32 flushes subnormals": Experiment(_subnormal_sums),
    "a block must outlive its stores": Experiment(_exits, is_race=True),
    "STS cannot reach another block": _remote(0, 2, 1),
    "a copy's mbarrier must lie in its target's block": _remote(1, 2, 3),
    "a multicast ignores the rank in its addresses": _remote(2, 2, 2),
    "a descriptor swizzles the whole address": _layout(0, 128, 0x190),
    "a descriptor's base offset shifts the swizzle": _layout(0, 128, 0x180, base=3),
    "a base offset shifts a narrower swizzle too": _layout(0, 64, 0x180, base=1),
    "a base offset shifts a transposed operand's swizzle too": _layout(1, 32, 0x80, base=1),
    "a sparse B wider than its swizzle steps by the leading offset": _layout(2, 32, 0),
    "wgmma rounds its sums as mma does": Experiment(_rounded_sums, _ONLY_SM90),
    "a wait for products waits for all four warps": Experiment(
        _output("late_warp", 128, block=128), _ONLY_SM90
    ),
    "the register pool starts empty": Experiment(_pool(0), _ONLY_SM90),
    "a warp that exits adds nothing to the register pool": Experiment(_pool(1), _ONLY_SM90),
    "freed registers can be taken at once": Experiment(_pool(2), _ONLY_SM90),
}
