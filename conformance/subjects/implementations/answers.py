"""Making a kernel of what an outside function returned, or saying why it is none."""

import reprlib
from dataclasses import replace

from conformance.subjects.files import is_elf
from conformance.subjects.implementations.calls import MAX_CODE_BYTES, Call
from conformance.subjects.implementations.errors import BadImplementation, ImplementationFailed
from encoder import Binary, EncodingError
from encoder.arch import get_arch
from encoder.arch.limits import MAX_REGISTERS
from encoder.bits import WORD_BYTES
from encoder.errors import BadInput
from encoder.image import decode_program, registers_needed
from encoder.lowering import under_driver
from reference_kernels import Kernel
from reference_kernels.catalogue import Build


def as_code(call: Call, answer: object) -> bytes | Kernel:
    """Whole instruction words, bare or in a Kernel."""
    if isinstance(answer, bytes | bytearray | memoryview):
        answer = bytes(answer)
    elif not isinstance(answer, Kernel):
        raise _returned(call, f"{_kind_of(answer)}, and must return bytes or a Kernel")
    image = answer.image if isinstance(answer, Binary) else answer
    if is_elf(image):
        raise _returned(call, "a cubin, not instruction words; load_kernel makes a Kernel of one")
    if not image or len(image) % WORD_BYTES:
        raise _returned(call, f"{len(image)} bytes, and each instruction has {WORD_BYTES}")
    if len(image) > MAX_CODE_BYTES:
        raise _returned(call, f"{len(image)} bytes of code, and the limit is {MAX_CODE_BYTES}")
    return answer


def as_verdict(call: Call, answer: object) -> bool:
    # Any string, list or plain object has a truth, and a forgotten `return` gives None.
    if answer is not None and hasattr(answer, "__bool__"):
        try:
            return bool(answer)
        except ValueError:
            pass
    raise _returned(call, f"{_kind_of(answer)}, and must return true or false")


def as_kernel(call: Call, code: bytes | Kernel, build: Build) -> Kernel:
    """Bare words under the specification's launch, or a Kernel that has the call's contract."""
    assert build.family.specification
    launch = build.family.specification.launch or build.family.build
    try:
        specified = launch(**build.arguments)
    except BadInput as error:
        raise ImplementationFailed(f"{call} is built, and cannot be launched: {error}") from None
    if isinstance(code, bytes):
        return replace(specified, image=code)
    wanted, claimed = specified.contract, code.contract
    assert wanted
    if type(claimed) is not type(wanted) or not wanted.allows(claimed):
        has = f"the contract {claimed}" if claimed else "no contract"
        raise _returned(call, f"a Kernel with {has}, and the call is for {wanted}")
    return code


def as_lowered(call: Call, code: bytes | Kernel, kernel: Kernel, arch: str) -> Kernel:
    """Bare words under the kernel's launch and the driver's ABI, or a Kernel for the same job."""
    target = get_arch(arch)
    if isinstance(code, Kernel):
        if (code.arch, code.contract) != (target.name, kernel.contract):
            raise _returned(call, f"a Kernel for {code.arch} with the contract {code.contract}")
        return code
    try:
        registers = min(registers_needed(decode_program(code, target)), MAX_REGISTERS)
    except EncodingError:  # The gates say which word is unknown.
        registers = kernel.registers
    return under_driver(kernel, arch, code, registers)


def _kind_of(answer: object) -> str:
    return "None" if answer is None else f"{type(answer).__name__} {reprlib.repr(answer)}"


def _returned(call: Call, what: str) -> BadImplementation:
    return BadImplementation(f"{call} returned {what}")
