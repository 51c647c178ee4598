"""Names for opcodes that the table lacks, so that a refusal can say which instruction it met.

They were found by showing nvdisasm every opcode of SM86, and what compilers emit for later GPUs.
They are looked up only when the table of forms has no entry, so a new form needs no change here.
"""

from functools import cache

from encoder.arch import Arch
from encoder.arch.availability import FROM_SM90, NATIVE, SM8X

_OPCODES = {
    "AL2P": "920", "ALD": "321 521", "AST": "322 522",
    "BMOV": "357 956 957 b56 b57 d56 d57 f55 f56",
    "CALL": "b43", "CCTL": "d8f", "CCTLL": "d90", "CCTLT": "391 b91 d91",
    "CLMAD": "22c 62c a2c c2c e2c", "CSMTEST": "80d",
    "FOOTPRINT": "373 b72 b74 f74", "FSWZADD": "822", "GETLMEMBASE": "3c0",
    "IPA": "326 526 926 b26", "ISBERD": "923", "ISBEWR": "927", "JMP": "54a 74a 94a b4a",
    "JMX": "94c", "JMXU": "959", "KILL": "95b", "LDC": "582", "LDTRAM": "3ad",
    "OUT": "324 924 d24", "P2R": "203 a03 c03", "PIXLD": "925",
    "R2P": "204 a04 c04", "RPCMOV": "352 353 952 954 b52 b54 d52 d54", "SETCTAID": "31f",
    "SETLMEMBASE": "3c1", "SUATOM": "394 396 593 595 793 795 f93 f95",
    "SULD": "797 799 998 99a b97 b99 f97 f99", "SUQUERY": "7b3 9b3 bb3 fb3",
    "SURED": "3a0 59f 79f f9f", "SUST": "79b 79d 99c 99e b9b b9d f9b f9d", "TEX": "361 b60 b62 f60",
    "TLD": "367 b66 b68 f66", "TLD4": "364 b63 b65 f63", "TMML": "36a b69 b6b f69",
    "TXD": "36d b6c b6e f6c", "TXQ": "370 b6f b71 f6f", "UCLEA": "8bc cbc", "UF2FP": "2ba 4ba 8ba",
    "UIADD3": "297 897", "ULDC": "8b8", "UP2UR": "c83", "UR2UP": "c84",
}  # fmt: skip
_FROM_SM90 = {
    "TEX": "f60", "TLD": "f66", "TLD4": "f63", "TXD": "f6c", "TXQ": "f6f", "SULD": "f99",
    "SURED": "f9f", "SUST": "f9b f9d", "UGETNEXTWORKID": "3ca",
}  # fmt: skip

_FEATURES = {
    "a texture": "TEX TLD TLD4 TMML TXD TXQ",
    "a surface": "SUATOM SULD SUQUERY SURED SUST",
    "a performance counter": "CS2R S2R S2UR",
    "cuda::discard_memory": "CCTL",
    "cluster launch control": "UGETNEXTWORKID",
}
_FEATURE_OF = {name: feature for feature, names in _FEATURES.items() for name in names.split()}


def _opcodes_of(arch: Arch) -> dict[str, str]:
    return _OPCODES if arch in SM8X else _FROM_SM90 if arch in FROM_SM90 else {}


@cache
def mnemonic_of(opcode: int, arch: Arch) -> str | None:
    """What nvdisasm calls an opcode that is not in the table of forms, if that is known."""
    named = (name for name, codes in _opcodes_of(arch).items() if f"{opcode:03x}" in codes.split())
    return next(named, None)


def exists(mnemonic: str, arch: Arch) -> bool:
    """Whether a mnemonic that is not in the table of forms is known to be an instruction."""
    return mnemonic in _opcodes_of(arch)


def likely_feature(mnemonic: str, arch: Arch) -> str | None:
    """What in CUDA most likely gave an instruction, or a variant of one, that the table lacks."""
    return _FEATURE_OF.get(mnemonic) if arch in NATIVE else None
