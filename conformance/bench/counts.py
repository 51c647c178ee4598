"""What a kernel costs, counted from its bytes and on the emulator. These are not timings."""

from conformance.emulator import Execution
from encoder.arch import ARCHS
from encoder.lowering import lower
from reference_kernels import Kernel


def counts_of(kernel: Kernel, execution: Execution) -> dict[str, int]:
    """The figures that are tracked from commit to commit, by name.

    Passes and sectors add up one run of each memory instruction, for one warp.
    """
    counts = {"thread instructions": execution.thread_instructions}
    for kind, name in (("bank-conflict", "shared-memory passes"), ("sectors", "sectors")):
        counts[name] = round(sum(note.cost for note in execution.traffic if note.kind == kind))
    for arch in ARCHS:
        lowered = lower(kernel, arch)
        counts[f"{arch} instructions"] = len(lowered.instructions)
        counts[f"{arch} issue cycles"] = sum(each.control.stall for each in lowered.instructions)
        counts[f"{arch} registers"] = lowered.registers
    return counts
