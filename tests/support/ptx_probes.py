"""Small kernels around a few lines of PTX, to see what ptxas makes of them."""

from encoder import vendor
from encoder.cubin import read_cubin

FENCE, COMMIT = "wgmma.fence.sync.aligned;", "wgmma.commit_group.sync.aligned;"
_KERNEL = """
.visible .entry k{number}(.param .align 8 .b8 arguments[64]) {directives} {{
    .reg .b64 g, m, policy; .reg .b32 s, bar, t, i, c<5>, a<4>, d<128>; .reg .b16 h<4>;
    .reg .pred p;
    ld.param.v2.b32 {{s, bar}}, [arguments]; ld.param.b64 g, [arguments+8];
    ld.param.b64 m, [arguments+16]; ld.param.b64 policy, [arguments+24];
    ld.param.v4.b16 {{h0, h1, h2, h3}}, [arguments+32]; ld.param.v2.b32 {{c0, c1}}, [arguments+40];
    ld.param.v2.b32 {{c2, c3}}, [arguments+48]; ld.param.b32 c4, [arguments+56];
    mov.b32 t, %tid.x; setp.ne.u32 p, c0, 0;
    {body}
    ret;
}}
"""


def cubin_around(bodies, target, directives=""):
    """Its kernels are k0, k1 and so on. Each body has the registers that `_KERNEL` declares."""
    kernels = (
        _KERNEL.format(number=number, body=body, directives=directives)
        for number, body in enumerate(bodies)
    )
    header = f".version 9.0\n.target {target}\n.address_size 64\n"
    return vendor.ptxas(header + "".join(kernels), target)


def kernel_around(body, target="sm_90a", directives=""):
    return read_cubin(cubin_around([body], target, directives))


def listed(prefix, numbers):
    return "{" + ", ".join(f"{prefix}{each}" for each in numbers) + "}"


def loaded(prefix, numbers):
    return "".join(f"ld.volatile.shared.b32 {prefix}{at}, [s+{4 * at}];" for at in numbers)


def stored(prefix, numbers):
    return "".join(f"st.volatile.shared.b32 [s+{4 * at}], {prefix}{at};" for at in numbers)


def wait(groups):
    return f"wgmma.wait_group.sync.aligned {groups};"
