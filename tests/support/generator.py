"""An outside implementation of everything, with the one fault that $PLANTED names, if any."""

import os
import re
from inspect import signature
from typing import NamedTuple

import reference_kernels as rk
from encoder import assemble, disassemble
from encoder.lowering import lower as lower_rightly
from reference_kernels.matmul.admission import admit
from reference_kernels.matmul.build import build_unchecked
from reference_kernels.matmul.shape import Shape


class Edit(NamedTuple):
    """Rewrites the `at`th match of `old` in the listing of each call for which `when` holds."""

    function: str
    old: str
    new: str
    at: int = 0
    when: str = "True"


class Verdict(NamedTuple):
    """Makes `functions` admit, or refuse, each call for which `when` holds."""

    functions: str
    admits: bool
    when: str


BOTH, MATMUL, SOFTMAX = "admit_matmul build_matmul", "build_matmul", "build_softmax"
SCATTER, UPDATE = "build_scatter", "build_gradient_update"
# Each with a -k of the gates that are to find it.
FAULTS = {
    "lax: half a tile": (Verdict(BOTH, True, "broken == ['m-multiple']"), "m-multiple"),
    "lax: 65536 groups": (Verdict(BOTH, True, "groups == 65536"), "groups-fit"),
    "lax: a misaligned stride": (
        Verdict(BOTH, True, "broken == ['right-stride-multiple']"),
        "right-stride-multiple",
    ),
    "lax: an output that wraps": (
        Verdict(BOTH, True, "broken == ['output-plane-fits']"),
        "unsafe_shape and 65568",
    ),
    "lax: unmasked rows": (Verdict(SOFTMAX, True, "rows == 1025"), "softmax_at_each_limit"),
    "lax: a block too wide": (Verdict(SCATTER, True, "width == 1025"), "scatter_at_each_limit"),
    "strict: 65535 groups": (Verdict(BOTH, False, "groups == 65535"), "at_a_limit and groups-fit"),
    "strict: a long product": (Verdict(BOTH, False, "k > 2**15"), "long_product_is_admitted"),
    "strict: 2^32 elements": (Verdict(UPDATE, False, "elements == 2**32"), "update_at_each_limit"),
    "at odds: the builder refuses": (
        Verdict("admit_matmul", True, "broken == ['left-stride-multiple']"),
        "left-stride-multiple",
    ),
    "at odds: admission refuses": (
        Verdict(MATMUL, True, "broken == ['left-displacement']"),
        "refused_by_name and left-displacement",
    ),
    "counts: an extra NOP": (Edit(SCATTER, r"\[.*EXIT", r"NOP;\n\g<0>"), "manifest and scatter"),
    "counts: an extra barrier in long products": (
        Edit(MATMUL, r"\[.*BAR.*", r"\g<0>\n\g<0>", when="k > 128"),
        "manifest and AtB_256",
    ),
    "counts: a load in place of a move": (
        Edit(UPDATE, r"W-(.*)MOV R4, .*", r"W2\1LDG.E R4, [R16] ;"),
        "manifest and update",
    ),
    "counts: a register too many": (
        Edit(SCATTER, r"(?s)R14(.*)R14", r"R30\1R30"),
        "manifest and scatter",
    ),
    "strides: the output's is ignored": (
        Edit(MATMUL, r"(IMAD R12, R10, )\w+", r"\g<1>{n}", when="strides"),
        "fixed_builds_keep and ABt",
    ),
    "strides: the scatter's rounds up": (
        Edit(SCATTER, r"(IMAD R3, R11, )\w+", r"\g<1>{(width + 31) // 32 * 32}"),
        "fixed_builds_keep and scatter",
    ),
    "groups: one input is shared": (
        Edit(MATMUL, r"(IMAD R22, R2, )\w+", r"\g<1>0", at=1, when="groups"),
        "fixed_builds_keep and ABt",
    ),
    "groups: an index past 2^31 is signed": (
        Edit(MATMUL, r"IMAD.WIDE.U32 R4, R12", "IMAD.WIDE R4, R12"),
        "largest_launch and ABt",
    ),
    "waits: none for a load": (Edit(SCATTER, r"B----4-", "B------"), "no_finding and scatter"),
    "waits: none in a late stage": (
        Edit(MATMUL, r"B-1----(.*STS)", r"B------\1", at=6, when="k > 192"),
        "no_finding and ABt_256",
    ),
    "waits: a stall too short": (
        Edit(UPDATE, r"S15(. ISETP)", r"S02\1"),
        "no_finding and update",
    ),
    "barriers: none after a reduction": (
        Edit(SOFTMAX, r"BAR.*", "NOP ;", at=1, when="'forward' in variant"),
        "no_race and softmax",
    ),
    "barriers: one comes early": (
        Edit(MATMUL, r"(\[.*STS.*\n)(\[.*BAR.*\n)", r"\2\1"),
        "no_race and AtB",
    ),
    "arithmetic: a minimum": (
        Edit(SOFTMAX, r"(FMNMX .*)!PT", r"\1PT", when="variant == 'forward'"),
        "full_square and peaked",
    ),
    "arithmetic: the mask restarts early": (
        Edit(SOFTMAX, r"R10, 0xff ", "R10, 0x7f ", when="variant == 'causal-forward'"),
        "full_square and normal",
    ),
    "arithmetic: a fused step": (
        Edit(UPDATE, r"DADD R2, R2, R8", "DFMA R2, R4, R6, R8"),
        "does_not_fuse",
    ),
    "arithmetic: a late stage is read twice": (
        Edit(MATMUL, r"R4\+0x1000\]", "R4+0xfc0]", when="k > 2048 and orientation == 'ABt'"),
        "long_product_is_exact and ABt",
    ),
    "lowering: a lost wait": (
        Edit("lower", r"\[B[-\d]{6}(.*RED)", r"[B------\1", when="'scatter' in kernel.name"),
        "lowering and scatter",
    ),
    "lowering: a lost sign": (
        Edit("lower", r"(DADD .*, )-", r"\1", when="'update' in kernel.name and arch == 'sm_121'"),
        "fixed_builds_lower and update",
    ),
}
FAULT, _ = FAULTS[os.environ["PLANTED"]] if os.environ.get("PLANTED") else (None, "")


def _names(function, arguments, options):
    bound = signature(function).bind(*arguments, **options)
    bound.apply_defaults()
    if function in (rk.admit_matmul, rk.build_matmul):
        broken = admit(Shape(*arguments, **options)).broken
        return bound.arguments | {"broken": [rule.name for rule in broken]}
    return bound.arguments


def _forced(function, names):
    if isinstance(FAULT, Verdict) and function in FAULT.functions and eval(FAULT.when, names):
        return FAULT.admits
    return None


def _edited(function, names, image, arch="sm_86"):
    if not isinstance(FAULT, Edit) or FAULT.function != function or not eval(FAULT.when, names):
        return image
    text, new = (
        disassemble(image, arch),
        re.sub("{(.*)}", lambda m: str(eval(m[1], names)), FAULT.new),
    )
    match = [*re.finditer(FAULT.old, text)][FAULT.at]
    return assemble(text[: match.start()] + match.expand(new) + text[match.end() :], arch)


def _builder(reference, unchecked):
    def build(*arguments, **options):
        names = _names(reference, arguments, options)
        verdict = _forced(reference.__name__, names)
        if verdict is False:
            raise ValueError("that is too large")
        kernel = (unchecked if verdict else reference)(*arguments, **options)
        return _edited(reference.__name__, names, kernel.image)

    return build


def admit_matmul(*arguments, **options):
    verdict = _forced("admit_matmul", _names(rk.admit_matmul, arguments, options))
    return rk.admit_matmul(*arguments, **options) if verdict is None else verdict


build_matmul = _builder(
    rk.build_matmul, lambda *sizes, **more: build_unchecked(Shape(*sizes, **more))
)
build_softmax = _builder(rk.build_softmax, lambda variant, **_: rk.build_softmax(variant))
build_scatter = _builder(rk.build_scatter, lambda *_, **__: rk.build_scatter(1, 1024))
build_gradient_update = _builder(rk.build_gradient_update, None)


def lower(kernel, arch):
    return _edited(
        "lower", {"kernel": kernel, "arch": arch}, lower_rightly(kernel, arch).image, arch
    )
