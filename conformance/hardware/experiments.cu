// What the emulator assumes of bulk copies, wgmma, clusters and setmaxnreg. Each kernel writes what happened to `out`.
#include "../suite/corpus/asynchronous.cuh"

constexpr int WORDS = 512;

INLINE void pause(int cycles) { for (i64 start = clock64(); clock64() - start < cycles;); }

INLINE void fill(u32* tile, Mbarrier& landed) {
    for (int i = threadIdx.x; i < WORDS; i += blockDim.x) tile[i] = 0x10001 * (2 * i + 1000 * blockIdx.x) + 0x10000;
    if (threadIdx.x == 0) landed.set_up(2);
    proxy_fence();
    cluster_sync();
}

// The tile, and then the mbarrier's bits. Nothing waits for that, so a wrong count of bytes cannot hang.
INLINE void show(u32* out, const u32* tile, Mbarrier& landed) {
    pause(50000);
    cluster_sync();
    out += (WORDS + 2) * blockIdx.x;
    for (int i = threadIdx.x; i < WORDS; i += blockDim.x) out[i] = ((volatile const u32*)tile)[i];
    if (threadIdx.x == 0)
        asm volatile("mbarrier.arrive.shared.b64 %0, [%1];" : "=l"(*(u64*)(out + WORDS)) : "r"(landed.address()) : "memory");
}

KERNEL box(u32* out, MAP map, int x, int y, int stores) {
    __shared__ alignas(1024) u32 tile[WORDS];
    __shared__ Mbarrier landed;
    fill(tile, landed);
    if (threadIdx.x == 0 && !stores) load_box(tile, map, x, y, landed);
    if (threadIdx.x == 0 && stores) {
        store_box(map, x, y, tile);
        finish_stores();
    }
    show(out, tile, landed);
}

KERNEL own_map(u32* out, MAP map) { out[threadIdx.x] = ((const u32*)&map)[threadIdx.x]; }

// Block 1 acts on the blocks of ranks `a` and `b`.
KERNEL remote(u32* out, const u32* xs, int action, int a, int b) {
    __shared__ alignas(16) u32 tile[WORDS];
    __shared__ Mbarrier landed;
    fill(tile, landed);
    if (blockIdx.x == 1 && threadIdx.x == 0) {
        u32 to = address_in(a, tile), counter = address_in(b, &landed);
        if (action == 0) asm volatile("st.volatile.shared.u32 [%0], 7;" ::"r"(to) : "memory");
        if (action == 1)
            asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 32, [%2];"
                         ::"r"(to), "l"(xs), "r"(counter) : "memory");
        if (action == 2)
            asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [%0], [%1], 32, [%2], %3;"
                         ::"r"(to), "l"(xs), "r"(counter), "h"((u16)9) : "memory");
    }
    show(out, tile, landed);
}

KERNEL every_lane_arrives(u64* out) {
    __shared__ Mbarrier counter;
    if (threadIdx.x == 0) counter.set_up(100);
    __syncwarp();
    if (threadIdx.x % 3) counter.expect(16);
    __syncwarp();
    if (threadIdx.x == 0) asm volatile("mbarrier.arrive.shared.b64 %0, [%1];" : "=l"(*out) : "r"(counter.address()) : "memory");
}

KERNEL reduce_singles(float* out, const float* terms) {
    __shared__ alignas(16) float row[32];
    row[threadIdx.x] = terms[threadIdx.x];
    proxy_fence();
    __syncwarp();
    if (threadIdx.x) return;
    asm volatile("cp.reduce.async.bulk.global.shared::cta.bulk_group.add.f32 [%0], [%1], 128;" ::"l"(out), "r"(shared_address(row)) : "memory");
    finish_stores();
}

// No block waits for its store, and the next one on its multiprocessor overwrites the source, last word first.
KERNEL exit_while_storing(u32* out, int words) {
    extern __shared__ __align__(16) u32 memory[];
    for (int i = threadIdx.x; i < words; i += blockDim.x) memory[words - 1 - i] = blockIdx.x;
    proxy_fence();
    __syncthreads();
    if (threadIdx.x == 0)
        asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;"
                     ::"l"(out + words * blockIdx.x), "r"(shared_address(memory)), "r"(4 * words) : "memory");
}

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

#define ONE_PRODUCT(text) \
    asm volatile("wgmma.fence.sync.aligned; " text "; wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" \
                 : FOUR(d, 0), FOUR(d, 4) : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b), "r"(metadata) : "memory")
#define OPERANDS " {%0, %1, %2, %3, %4, %5, %6, %7}, {%8, %9, %10, %11}, %12"

// Row k of A picks row k of B, and each half of shared memory holds its own number. So D shows the layout of B.
KERNEL layout_of_b(u32* out, u64 b, int kind) {
    __shared__ alignas(1024) u16 halves[8192];
    int t = threadIdx.x;
    for (int i = t; i < 8192; i += 128) halves[i] = i;
    proxy_fence();
    __syncthreads();
    u32 one = t % 32 / 8 == t % 4 ? 0x3c00 << t / 4 % 2 * 16 : 0, a[] = {one, 0, 0, one}, d[8] = {};
    u32 metadata = t < 32 ? 0x44444444 : 0xeeeeeeee;
    b += shared_address(halves) / 16;
    if (kind == 0) ONE_PRODUCT("wgmma.mma_async.sync.aligned.m64n16k16.f32.f16.f16" OPERANDS ", 0, 1, 1, 0");
    if (kind == 1) ONE_PRODUCT("wgmma.mma_async.sync.aligned.m64n16k16.f32.f16.f16" OPERANDS ", 0, 1, 1, 1");
    if (kind == 2) ONE_PRODUCT("wgmma.mma_async.sp.sync.aligned.m64n16k32.f32.f16.f16" OPERANDS ", %13, 0, 0, 1, 1, 0");
    for (int i = 0; i < 8; i++) out[128 * i + t] = d[i];
}

// One product of each kind, of `words` in which all numbers are finite. A, B and C are cut from them.
KERNEL rounded_sums(u32 (*out)[8][128], const u32* words) {
    __shared__ alignas(128) u32 tile[256];
    int t = threadIdx.x;
    for (int i = t; i < 256; i += 128) tile[i] = words[i];
    proxy_fence();
    __syncthreads();
    u32 a[4], d[8], metadata = 0x9ced48e4;
    u64 b = shared_address(tile) / 16 | 16 << 16 | 8ull << 32;
    for (int i = 0; i < 4; i++) a[i] = words[128 * (2 + i) + t];
#define ROUND(text) \
    for (int i = 0; i < 8; i++) d[i] = words[128 * (6 + i) + t]; \
    ONE_PRODUCT("wgmma.mma_async." text); \
    for (int i = 0; i < 8; i++) (*out)[i][t] = d[i]; \
    out++
    ROUND("sync.aligned.m64n16k16.f32.f16.f16" OPERANDS ", 1, 1, 1, 0");
    ROUND("sync.aligned.m64n32k16.f16.f16.f16" OPERANDS ", 1, 1, 1, 0");
    ROUND("sync.aligned.m64n16k16.f32.bf16.bf16" OPERANDS ", 1, 1, 1, 0");
    ROUND("sync.aligned.m64n16k8.f32.tf32.tf32" OPERANDS ", 1, 1, 1");
    ROUND("sync.aligned.m64n32k32.f16.e4m3.e4m3" OPERANDS ", 1, 1, 1");
    ROUND("sp.sync.aligned.m64n16k32.f32.f16.f16" OPERANDS ", %13, 0, 1, 1, 1, 0");
    ROUND("sp.sync.aligned.m64n16k64.f32.e4m3.e4m3" OPERANDS ", %13, 0, 1, 1, 1");
}

// Whether the last warp, which is late, has come to its product by the time that the others' waits end.
KERNEL late_warp(u32* out) {
    __shared__ alignas(128) u32 zeros[128];
    __shared__ volatile int has_come;
    zeros[threadIdx.x] = has_come = 0;
    proxy_fence();
    __syncthreads();
    if (threadIdx.x >= 96) {
        pause(50000);
        has_come = 1;
        __threadfence_block();
    }
    u32 a[4] = {}, d[8] = {}, metadata = 0;
    u64 b = shared_address(zeros) / 16 | 8 << 16 | 16ull << 32;
    ONE_PRODUCT("wgmma.mma_async.sync.aligned.m64n16k16.f32.f16.f16" OPERANDS ", 0, 1, 1, 0");
    out[threadIdx.x] = has_come + d[0];
}

// Whether the second warpgroup had to wait for the third's registers. The first keeps its own, exits, or frees them.
KERNEL __maxnreg__(128) register_pool(u32* out, int first) {
    __shared__ volatile int has_freed;
    has_freed = 0;
    __syncthreads();
    if (threadIdx.x < 128) {
        if (first == 1) return;
        if (first == 2) PTX("setmaxnreg.dec.sync.aligned.u32 40;");
        pause(200000);
    } else if (threadIdx.x < 256) {
        PTX("setmaxnreg.inc.sync.aligned.u32 216;");
        out[threadIdx.x - 128] = has_freed;
    } else {
        pause(100000);
        has_freed = 1;
        __threadfence_block();
        PTX("setmaxnreg.dec.sync.aligned.u32 24;");
    }
}

#endif
