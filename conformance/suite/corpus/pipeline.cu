// C = A B' in FP16 with FP32 sums: persistent, pipelined and warp-specialised.
//
// In each block one warp loads stages, and two warpgroups each multiply 64 rows by 256 columns. In a cluster of two
// the blocks share their columns, so each loads half of B for both.
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
#include "asynchronous.cuh"

constexpr int ROWS = 128, COLUMNS = 256, DEPTH = 64, STAGES = 4;

struct Stage { u16 a[ROWS][DEPTH], b[COLUMNS][DEPTH]; };
struct Shared {
    Stage stages[STAGES];
    float2 results[8][2][16][16];  // For each warp, two boxes of 16 rows by 32 columns.
    Mbarrier full[STAGES], empty[STAGES];
};

INLINE int cluster_size() { return __clusterSizeInBlocks(); }

// Rows of 128 bytes, swizzled, in groups of eight that lie 1024 bytes apart.
INLINE u64 descriptor(const void* tile) { return (shared_address(tile) & 0x3ffff) / 16 | 64ull << 32 | 1ull << 62; }

#define TEN(tens) ", %" #tens "0, %" #tens "1, %" #tens "2, %" #tens "3, %" #tens "4, %" #tens "5, %" #tens "6, %" #tens "7, %" #tens "8, %" #tens "9"

INLINE void multiply(u32 (&d)[128], u64 a, u64 b, int adds) {
    asm volatile("{.reg .pred p; setp.ne.u32 p, %130, 0; wgmma.mma_async.sync.aligned.m64n256k16.f32.f16.f16"
                 " {%0, %1, %2, %3, %4, %5, %6, %7, %8, %9" TEN(1) TEN(2) TEN(3) TEN(4) TEN(5) TEN(6) TEN(7) TEN(8) TEN(9)
                 TEN(10) TEN(11) ", %120, %121, %122, %123, %124, %125, %126, %127}, %128, %129, p, 1, 1, 0, 0;}"
                 : SIXTEEN(d, 0), SIXTEEN(d, 16), SIXTEEN(d, 32), SIXTEEN(d, 48),
                   SIXTEEN(d, 64), SIXTEEN(d, 80), SIXTEEN(d, 96), SIXTEEN(d, 112)
                 : "l"(a), "l"(b), "r"(adds) : "memory");
}

// The tiles of one block. Those of a cluster lie one above the other.
struct Tiles {
    int down, count, number = blockIdx.x;

    INLINE Tiles(int m, int n) : down((m + 2 * ROWS - 1) / (2 * ROWS) * 2), count(down * ((n + COLUMNS - 1) / COLUMNS)) {}
    INLINE bool remain() { return number < count; }
    INLINE void next() { number += gridDim.x; }
    INLINE int row() { return number % down * ROWS; }
    INLINE int column() { return number / down * COLUMNS; }
};

INLINE void load_stages(Shared& shared, const TensorMap& a, const TensorMap& b, Tiles tiles, int k) {
    for (u32 turn = 0; tiles.remain(); tiles.next())
        for (int along = 0; along < k; along += DEPTH, turn++) {
            Stage& stage = shared.stages[turn % STAGES];
            Mbarrier& full = shared.full[turn % STAGES];
            shared.empty[turn % STAGES].wait(turn / STAGES % 2 ^ 1);
            full.expect(sizeof stage);
            load_box(stage.a, a, along, tiles.row(), full);
            for (int half = blockIdx.x % cluster_size() * COLUMNS / 2; half < COLUMNS; half += cluster_size() * COLUMNS / 2)
                if (cluster_size() == 1) load_box(stage.b[half], b, along, tiles.column() + half, full);
                else multicast_box(stage.b[half], b, along, tiles.column() + half, full, 3);
        }
}

// One thread of the warpgroup tells each of the blocks that fill the stage.
INLINE void release(Shared& shared, u32 turn) {
    if (threadIdx.x % 128 < cluster_size()) shared.empty[turn % STAGES].arrive_in(threadIdx.x % 128);
}

INLINE void store_rows(float2 (*boxes)[16][16], const TensorMap& c, const u32 (&d)[128], int row, int column) {
    int lane = lane_id();
#pragma unroll
    for (int pair = 0; pair < 4; pair++) {
        if (lane == 0) PTX("cp.async.bulk.wait_group.read 0;");
        __syncwarp();
#pragma unroll
        for (int i = 0; i < 16; i++) {
            const u32* sums = d + 32 * pair + 2 * i;
            int piece = i / 2 % 4 * 2 + lane % 4 / 2;
            boxes[i / 8][i % 2 * 8 + lane / 4][(piece ^ lane / 4) * 2 + lane % 2] = {__uint_as_float(sums[0]), __uint_as_float(sums[1])};
        }
        proxy_fence();
        __syncwarp();
        if (lane == 0) {
            for (int box = 0; box < 2; box++) store_box(c, column + 64 * pair + 32 * box, row, boxes[box]);
            PTX("cp.async.bulk.commit_group;");
        }
    }
}

INLINE void multiply_stages(Shared& shared, const TensorMap& c, Tiles tiles, int k) {
    int warp = threadIdx.x / 32 - 4;
    u32 d[128];
    for (u32 turn = 0; tiles.remain(); tiles.next()) {
        for (int along = 0; along < k; along += DEPTH, turn++) {
            Stage& stage = shared.stages[turn % STAGES];
            shared.full[turn % STAGES].wait(turn / STAGES % 2);
            pin(d);
            PTX("wgmma.fence.sync.aligned;");
#pragma unroll
            for (int step = 0; step < DEPTH / 16; step++)
                multiply(d, descriptor(stage.a[warp / 4 * 64]) + 2 * step, descriptor(stage.b) + 2 * step, along + step);
            PTX("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 1;");
            if (along) release(shared, turn - 1);
        }
        PTX("wgmma.wait_group.sync.aligned 0;");
        pin(d);
        release(shared, turn - 1);
        store_rows(shared.results[warp], c, d, tiles.row() + 16 * warp, tiles.column());
    }
    if (lane_id() == 0) PTX("cp.async.bulk.wait_group 0;");
}

KERNEL __launch_bounds__(384, 1) specialised_product(MAP c, MAP a, MAP b, int m, int n, int k) {
    extern __shared__ __align__(1024) Shared memory[];
    Shared& shared = *memory;
    if (threadIdx.x == 0)
        for (int stage = 0; stage < STAGES; stage++) {
            shared.full[stage].set_up(1);
            shared.empty[stage].set_up(2 * cluster_size());
        }
    proxy_fence();
    cluster_sync();
    if (threadIdx.x < 128) {
        PTX("setmaxnreg.dec.sync.aligned.u32 40;");
        if (threadIdx.x < 32 && is_elected()) load_stages(shared, a, b, Tiles(m, n), k);
    } else {
        PTX("setmaxnreg.inc.sync.aligned.u32 232;");
        multiply_stages(shared, c, Tiles(m, n), k);
    }
    __syncwarp();
    cluster_sync();  // Another block may still have stages to release here.
}

#endif
