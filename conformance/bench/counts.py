"""What a kernel costs, counted from its bytes and on the emulator. These are not timings."""

from conformance.emulator import Execution
from encoder.arch import ARCHS
from encoder.lowering import lower
from reference_kernels import Kernel


def counts_of(kernel: Kernel, execution: Execution, *, lowered: bool = True) -> dict[str, int]:
    """The figures that are tracked from commit to commit, by name.

    Passes and sectors add up one run of each memory instruction, for one warp. Without `lowered`,
    the code is counted as it is, since our lowering would hide its own stalls.
    """
    counts = {"thread instructions": execution.thread_instructions}
    for kind, name in (("bank-conflict", "shared-memory passes"), ("sectors", "sectors")):
        counts[name] = round(sum(note.cost for note in execution.traffic if note.kind == kind))
    forms = {f"{arch} ": lower(kernel, arch) for arch in ARCHS} if lowered else {"": kernel}
    for prefix, code in forms.items():
        counts[f"{prefix}instructions"] = len(code.instructions)
        counts[f"{prefix}issue cycles"] = sum(each.control.stall for each in code.instructions)
        counts[f"{prefix}registers"] = code.registers
    return counts
