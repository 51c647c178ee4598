"""PTX that reads a word of which the emulator assumes the value, mostly from constant bank 0."""

from typing import NamedTuple

from encoder.arch import Arch

GRID, DYNAMIC_SHARED_BYTES = 3, 48


class AssumedWord(NamedTuple):
    """`body` leaves it in `%word`. It may use `%wide`, and the shared array `tile`."""

    body: str
    first_sm: int = 80
    cluster: int | None = None

    def ptx(self, arch: Arch) -> str:
        """A kernel whose blocks each store the word, at their own number."""
        return f"""
            .version {"8.1" if arch.sm < 100 else "8.8"}
            .target {arch}
            .address_size 64
            .visible .entry probe(.param .u64 out) {{
                .reg .b32 %word, %block;  .reg .b64 %wide, %out;
                .shared .align 8 .b8 tile[200];
                st.volatile.shared.u32 [tile + 8], 0;
                {self.body};
                ld.param.u64 %out, [out];  cvta.to.global.u64 %out, %out;
                mov.u32 %block, %ctaid.x;  mad.wide.u32 %out, %block, 4, %out;
                st.global.u32 [%out], %word;
            }}
        """


def _registers(first_sm: int, *names: str) -> dict[str, AssumedWord]:
    return {f"%{name}": AssumedWord(f"mov.u32 %word, %{name}", first_sm) for name in names}


def _in_clusters(*names: str) -> dict[str, AssumedWord]:
    return {
        f"{name} in clusters": AssumedWord(f"mov.u32 %word, {name}", 90, GRID) for name in names
    }


def _mbarrier_half(offset: int) -> AssumedWord:
    return AssumedWord(
        "mbarrier.init.shared.b64 [tile], 3;"
        "mbarrier.arrive.expect_tx.shared.b64 %wide, [tile], 0x1230;"
        f"ld.volatile.shared.u32 %word, [tile + {offset}]",
        first_sm=90,
    )


ASSUMED_WORDS = {
    "the first shared address": AssumedWord("mov.u32 %word, tile"),
    **_registers(80, "dynamic_smem_size", "total_smem_size", "nwarpid"),
    **_registers(80, *(f"reserved_smem_offset_{each}" for each in ("begin", "end", "0", "1"))),
    **_registers(90, "clusterid.x", "nclusterid.x", "cluster_nctarank", "cluster_ctarank"),
    **_in_clusters(
        "tile", "%clusterid.x", "%nclusterid.x", "%cluster_nctarank", "%cluster_ctarank"
    ),
    **_in_clusters("%total_smem_size", "%reserved_smem_offset_1"),
    "the low word of an mbarrier that expects bytes": _mbarrier_half(0),
    "the high word of an mbarrier that expects bytes": _mbarrier_half(4),
}
