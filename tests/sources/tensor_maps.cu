// The ways in which a kernel comes by a tensor map. Each loads one box of 32 words.
#include "../../conformance/suite/corpus/asynchronous.cuh"

template <class Copy> INLINE void load_with(u32* out, Copy copy) {
    __shared__ alignas(128) u32 tile[96];
    __shared__ Mbarrier landed;
    if (threadIdx.x == 0) landed.set_up(1), proxy_fence(), landed.expect(128), copy(tile, landed);
    __syncwarp();
    landed.wait(0);
    out[threadIdx.x] = tile[threadIdx.x];
}

INLINE void load_from(u32* out, const TensorMap& map, int start, int offset = 0) {
    load_with(out, [&](u32* tile, Mbarrier& landed) { load_box(tile + offset / 4, map, start, 0, landed); });
}

struct Parameters { int start; TensorMap map; };

KERNEL by_value(u32* out, MAP map, int start, int offset) { load_from(out, map, start, offset); }
KERNEL in_a_struct(u32* out, const __grid_constant__ Parameters given) { load_from(out, given.map, given.start); }
KERNEL in_an_array(u32* out, const TensorMap* maps, int which) { load_from(out, maps[which], 8); }

KERNEL with_another_box(u32* out, TensorMap* map, int width, int acquires) {
    if (threadIdx.x == 0) {
        asm volatile("tensormap.replace.tile.box_dim.global.b1024.b32 [%0], 0, %1;" ::"l"(map), "r"(width) : "memory");
        PTX("fence.proxy.tensormap::generic.release.gpu;");
        if (acquires) asm volatile("fence.proxy.tensormap::generic.acquire.gpu [%0], 128;" ::"l"(map) : "memory");
    }
    load_from(out, *map, 0);
}

KERNEL as_columns(u32* out, MAP map) {
    load_with(out, [&](u32* tile, Mbarrier& landed) {
        asm volatile("cp.async.bulk.tensor.3d.shared::cta.global.im2col.mbarrier::complete_tx::bytes [%0], [%1, {0, 0, 0}], [%2], {%3};"
                     ::"r"(shared_address(tile)), "l"(&map), "r"(landed.address()), "h"(u16(0)) : "memory");
    });
}
