"""Names for SM86 opcodes, so that a refusal can say which instruction it met.

They were found by showing nvdisasm every opcode. They are looked up only when the table of forms
has no entry, so a new form needs no change here.
"""

from encoder.arch import Arch
from encoder.arch.availability import SM8X

_OPCODES = {
    "AL2P": "920", "ALD": "321 521", "AST": "322 522", "ATOM": "38a",
    "ATOMG": "3a8", "BMMA": "23d",
    "BMOV": "357 956 957 b56 b57 d56 d57 f55 f56", "BRA": "547", "BRXU": "958",
    "CALL": "b43", "CCTL": "d8f", "CCTLL": "d90", "CCTLT": "391 b91 d91",
    "CLMAD": "22c 62c a2c c2c e2c", "CSMTEST": "80d", "F2FP": "43e 63e e3e", "F2IP": "443 643 e43",
    "FOOTPRINT": "373 b72 b74 f74", "FSWZADD": "822", "GETLMEMBASE": "3c0",
    "IPA": "326 526 926 b26", "ISBERD": "923", "ISBEWR": "927", "JMP": "54a 74a 94a b4a",
    "JMX": "94c", "JMXU": "959", "KILL": "95b", "LDC": "582", "LDTRAM": "3ad",
    "OUT": "324 924 d24", "P2R": "203 a03 c03", "PIXLD": "925", "QSPC": "9aa",
    "R2P": "204 a04 c04", "RPCMOV": "352 353 952 954 b52 b54 d52 d54", "SETCTAID": "31f",
    "SETLMEMBASE": "3c1", "SUATOM": "394 396 593 595 793 795 f93 f95",
    "SULD": "797 799 998 99a b97 b99 f97 f99", "SUQUERY": "7b3 9b3 bb3 fb3",
    "SURED": "3a0 59f 79f f9f", "SUST": "79b 79d 99c 99e b9b b9d f9b f9d", "TEX": "361 b60 b62 f60",
    "TLD": "367 b66 b68 f66", "TLD4": "364 b63 b65 f63", "TMML": "36a b69 b6b f69",
    "TXD": "36d b6c b6e f6c", "TXQ": "370 b6f b71 f6f", "UCLEA": "8bc cbc", "UF2FP": "2ba 4ba 8ba",
    "UIADD3": "297 897", "ULDC": "8b8", "UP2UR": "c83", "UR2UP": "c84",
}  # fmt: skip
_MNEMONICS = {int(code, 16): name for name, codes in _OPCODES.items() for code in codes.split()}

_FEATURES = {
    "a texture": "TEX TLD TLD4 TMML TXD TXQ",
    "a surface": "SUATOM SULD SUQUERY SURED SUST",
    "a performance counter": "CS2R S2R S2UR",
    "cuda::discard_memory": "CCTL",
    "a sparse, 4-bit or 1-bit product": "BMMA HMMA IMMA",
}
_FEATURE_OF = {name: feature for feature, names in _FEATURES.items() for name in names.split()}


def mnemonic_of(opcode: int, arch: Arch) -> str | None:
    """What nvdisasm calls an opcode that is not in the table of forms, if that is known."""
    return _MNEMONICS.get(opcode) if arch in SM8X else None


def exists(mnemonic: str, arch: Arch) -> bool:
    """Whether a mnemonic that is not in the table of forms is known to be an instruction."""
    return arch in SM8X and mnemonic in _OPCODES


def likely_feature(mnemonic: str, arch: Arch) -> str | None:
    """What in CUDA most likely gave an instruction, or a variant of one, that the table lacks."""
    return _FEATURE_OF.get(mnemonic) if arch in SM8X else None
