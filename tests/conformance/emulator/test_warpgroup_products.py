"""wgmma in every shape and type, as ptxas compiles it, against products of small whole numbers."""

import functools
from typing import NamedTuple

import numpy as np
import pytest

from conformance import launch
from conformance.suite.corpus.products import width_of
from conformance.suite.corpus.warpgroups import WarpgroupProduct
from conformance.suite.harness.matrix import sampled
from encoder import vendor

FP8, BYTES = ("e4m3", "e5m2"), ("s8", "u8")
TYPES = [
    *((sums, "f16", "f16") for sums in ("f32", "f16")),
    *(("f32", each, each) for each in ("bf16", "tf32")),
    *((sums, a, b) for sums in ("f32", "f16") for a in FP8 for b in FP8),
    *(("s32", a, b) for a in BYTES for b in BYTES),
    ("s32", "b1", "b1"),
]
# The parameters are those of warpgroups.cu.
KERNEL = """
.version 8.7
.target sm_90a
.address_size 64
.extern .shared .align 1024 .b8 memory[];
.entry product(.param .u64 sums, .param .u64 held, .param .u64 image, .param .u32 words,
               .param .u64 a, .param .u64 b, .param .u32 adds, .param .u32 which) {{
  .reg .b32 d<128>, r<5>, t, count, base, to, word;
  .reg .b64 own_sums, own_held, from, offset, of_a, of_b;
  .reg .pred p;
  mov.u32 t, %tid.x;  mov.u32 base, memory;  ld.param.u32 count, [words];
  ld.param.u64 own_sums, [sums];  mad.wide.u32 own_sums, t, 4, own_sums;
  ld.param.u64 own_held, [held];  mad.wide.u32 own_held, t, 4, own_held;
copy:
  ld.param.u64 from, [image];  mad.wide.u32 from, t, 4, from;  ld.global.b32 word, [from];
  mad.lo.u32 to, t, 4, base;  st.shared.b32 [to], word;
  add.u32 t, t, 128;  setp.lt.u32 p, t, count;  @p bra copy;
  {loads}
  cvt.u64.u32 offset, base;  shr.u64 offset, offset, 4;
  ld.param.u64 of_a, [a];  add.u64 of_a, of_a, offset;
  ld.param.u64 of_b, [b];  add.u64 of_b, of_b, offset;
  ld.param.u32 word, [adds];  setp.ne.u32 p, word, 0;
  fence.proxy.async;  bar.sync 0;
  wgmma.fence.sync.aligned;
  {product};
  wgmma.commit_group.sync.aligned;  wgmma.wait_group.sync.aligned 0;
  {stores}
}}
"""


class Form(NamedTuple):
    n: int
    sums: str
    a: str
    b: str
    is_sparse: bool
    is_a_held: bool

    def __str__(self):
        k = 256 // width_of(self.a) * (1 + self.is_sparse)
        return f"{'sp.' * self.is_sparse}sync.aligned.m64n{self.n}k{k}.{'.'.join(self[1:4])}"


FORMS = [
    Form(n, *types, is_sparse, is_a_held)
    for types in TYPES
    for n in range(8, 257, 8)
    if types[0] != "s32" or n <= 24 or n % 16 == 0
    for is_sparse in ((False,) if "b1" in types else (False, True))
    for is_a_held in (False, True)
]


def ptx_of(form, selector, signs, transposed):
    count = form.n // (4 if form.sums == "f16" else 2)
    operands = [
        f"{{{', '.join(f'd{at}' for at in range(count))}}}",
        "{r0, r1, r2, r3}" if form.is_a_held else "of_a",
        "of_b",
        *["r4", selector] * form.is_sparse,
        "p",
        *signs,
        *(int(each in transposed) for each in can_transpose(form)),
    ]
    loads = [f"ld.global.b32 d{at}, [own_sums+{512 * at}];" for at in range(count)]
    loads += [f"ld.global.b32 r{at}, [own_held+{512 * at}];" for at in range(5)]
    return KERNEL.format(
        loads="\n".join(loads),
        product=f"wgmma.mma_async.{form}{'.and.popc' * (form.a == 'b1')} "
        + ", ".join(map(str, operands)),
        stores="\n".join(f"st.global.b32 [own_sums+{512 * at}], d{at};" for at in range(count)),
    )


def can_transpose(form):
    return "ab"[form.is_a_held :] if width_of(form.a) == 16 else ""


@pytest.mark.parametrize(
    "form", sampled(FORMS, 16, "wgmma"), ids=lambda form: f"{form}{'-held' * form.is_a_held}"
)
def test_a_form_multiplies_exactly(form):
    print("seed", seed := np.random.SeedSequence().entropy)
    rng = np.random.default_rng(seed)
    selector = rng.integers(2) if width_of(form.a) >= 16 else 0
    signs = [] if form.sums == "s32" else rng.choice([1, -1], 2)
    transposed = "".join(each for each in can_transpose(form) if rng.integers(2))
    cubin = vendor.ptxas(ptx_of(form, selector, signs, transposed), "sm_90a")
    product = WarpgroupProduct(rng, *form[:4], selector if form.is_sparse else None)
    run = functools.partial(launch, cubin, strict=True)
    for adds in (1, 0):
        product.check(
            lambda *args, **sizes: run(args=args, **sizes),
            swizzles=rng.choice([0, 32, 64, 128][:: 1 + form.is_sparse], 2).tolist(),
            transposed=transposed,
            sign=np.prod(signs),
            adds=adds,
        )
