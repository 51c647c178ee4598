// Bulk copies, of runs of bytes and of boxes of tensors.
#if __CUDA_ARCH__ >= 900
#include "asynchronous.cuh"

constexpr int WORDS = 512;
struct Corner { int at[5]; };

INLINE void fill_tile(u32* tile, const u32* from, Mbarrier& landed) {
    for (int i = threadIdx.x; i < WORDS; i += blockDim.x) tile[i] = from[i];
    if (threadIdx.x == 0) landed.set_up(1);
    proxy_fence();
    __syncthreads();
}

// In, changed by the threads, and out again.
KERNEL bulk_round_trip(u32* out, const u32* xs) {
    __shared__ alignas(16) u32 row[64];
    __shared__ Mbarrier landed;
    int first = 64 * blockIdx.x;
    if (threadIdx.x < 32 && is_elected()) {
        landed.set_up(1);
        proxy_fence();
        landed.expect(sizeof row);
        asm volatile("cp.async.bulk.prefetch.L2.global [%0], 256;" ::"l"(xs + first) : "memory");
        asm volatile("cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes [%0], [%1], 256, [%2];"
                     ::"r"(shared_address(row)), "l"(xs + first), "r"(landed.address()) : "memory");
    }
    __syncthreads();
    landed.wait(0);
    row[threadIdx.x] += threadIdx.x;
    proxy_fence();
    __syncthreads();
    if (threadIdx.x == 0) {
        asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 256;"
                     ::"l"(out + first), "r"(shared_address(row)) : "memory");
        finish_stores();
    }
}

// Each row of `out` gets one reduction, with the same row of `terms`.
KERNEL bulk_reductions(u32 (*out)[32], const u32* terms) {
    __shared__ alignas(16) u32 tile[WORDS];
    __shared__ Mbarrier unused;
    fill_tile(tile, terms, unused);
    if (threadIdx.x) return;
    int row = 0;
#define REDUCE(operation) \
    asm volatile("cp.reduce.async.bulk.global.shared::cta.bulk_group." operation " [%0], [%1], 128;" \
                 ::"l"(out[row]), "r"(shared_address(tile + 32 * row)) : "memory"); row++
    REDUCE("add.u32"); REDUCE("min.s32"); REDUCE("max.u32"); REDUCE("inc.u32");
    REDUCE("dec.u32"); REDUCE("and.b32"); REDUCE("add.u64"); REDUCE("max.s64");
    REDUCE("xor.b64"); REDUCE("add.f32"); REDUCE("add.f64"); REDUCE("add.noftz.f16");
    REDUCE("min.f16"); REDUCE("add.noftz.bf16"); REDUCE("max.bf16"); REDUCE("or.b32");
    finish_stores();
}

#define CORNER1 "{%2}"
#define CORNER2 "{%2, %3}"
#define CORNER3 "{%2, %3, %4}"
#define CORNER4 "{%2, %3, %4, %5}"
#define CORNER5 "{%2, %3, %4, %5, %6}"
#define COPY(text) \
    asm volatile(text ::"r"(shared_address(tile) + offset), "l"(&map), "r"(corner.at[0]), "r"(corner.at[1]), \
                 "r"(corner.at[2]), "r"(corner.at[3]), "r"(corner.at[4]), "r"(landed.address()) : "memory")

// `image` is all of the tile, before the load and after it.
KERNEL tensor_loads(u32* image, MAP map, Corner corner, int rank, int offset, int bytes) {
    __shared__ alignas(1024) u32 tile[WORDS];
    __shared__ Mbarrier landed;
    fill_tile(tile, image, landed);
    if (threadIdx.x == 0) {
        asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
        landed.expect(bytes);
#define LOAD(n) if (rank == n) COPY("cp.async.bulk.tensor." #n "d.shared::cta.global.mbarrier::complete_tx::bytes [%0], [%1, " CORNER##n "], [%7];")
        LOAD(1); LOAD(2); LOAD(3); LOAD(4); LOAD(5);
    }
    landed.wait(0);
    for (int i = threadIdx.x; i < WORDS; i += blockDim.x) image[i] = tile[i];
}

KERNEL tensor_stores(const u32* image, MAP map, Corner corner, int rank, int offset) {
    __shared__ alignas(1024) u32 tile[WORDS];
    __shared__ Mbarrier landed;
    fill_tile(tile, image, landed);
    if (threadIdx.x) return;
#define STORE(n) if (rank == n) COPY("cp.async.bulk.tensor." #n "d.global.shared::cta.bulk_group [%1, " CORNER##n "], [%0];")
    STORE(1); STORE(2); STORE(3); STORE(4); STORE(5);
    finish_stores();
}

// Every block adds the same box, or takes its minimum or its maximum.
KERNEL tensor_reductions(const u32* image, MAP map, Corner corner, int operation) {
    __shared__ alignas(1024) u32 tile[WORDS];
    __shared__ Mbarrier landed;
    fill_tile(tile, image, landed);
    if (threadIdx.x) return;
    int offset = 0;
#define COMBINE(number, name) if (operation == number) COPY("cp.reduce.async.bulk.tensor.2d.global.shared::cta." name ".bulk_group [%1, " CORNER2 "], [%0];")
    COMBINE(0, "add"); COMBINE(1, "min"); COMBINE(2, "max");
    finish_stores();
}

__device__ TensorMap built_maps[2];

// Each block makes a map of its own, of `rows` rows of 24 words, and loads a box of 8 by 16 with it.
KERNEL map_built_on_the_device(u32* out, const u32* xs, int rows) {
    __shared__ alignas(1024) u32 tile[128];
    __shared__ TensorMap draft;
    __shared__ Mbarrier landed;
    TensorMap& map = built_maps[blockIdx.x];
    ((u32*)&draft)[threadIdx.x] = 0;
    __syncwarp();
    if (threadIdx.x == 0) {
#define SET(field, ...) asm volatile("tensormap.replace.tile." field ";" ::"r"(shared_address(&draft)), ##__VA_ARGS__ : "memory")
        SET("global_address.shared::cta.b1024.b64 [%0], %1", "l"(xs + 24 * rows * blockIdx.x));
        SET("rank.shared::cta.b1024.b32 [%0], 1");
        SET("elemtype.shared::cta.b1024.b32 [%0], 2");
        SET("swizzle_mode.shared::cta.b1024.b32 [%0], 2");
        SET("global_dim.shared::cta.b1024.b32 [%0], 0, 24");
        SET("global_dim.shared::cta.b1024.b32 [%0], 1, %1", "r"(rows));
        SET("global_stride.shared::cta.b1024.b64 [%0], 0, 96");
        SET("box_dim.shared::cta.b1024.b32 [%0], 0, 16");
        SET("box_dim.shared::cta.b1024.b32 [%0], 1, 8");
        landed.set_up(1);
        proxy_fence();
    }
    __syncwarp();
    asm volatile("tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned [%0], [%1], 128;"
                 ::"l"(&map), "r"(shared_address(&draft)) : "memory");
    asm volatile("fence.proxy.tensormap::generic.acquire.gpu [%0], 128;" ::"l"(&map) : "memory");
    __syncwarp();
    if (threadIdx.x == 0) {
        landed.expect(sizeof tile);
        load_box(tile, map, 12, 0, landed);
    }
    landed.wait(0);
    for (int i = threadIdx.x; i < 128; i += 32) out[128 * blockIdx.x + i] = tile[i];
}

#endif
