// Clusters of blocks, and the ways into each other's shared memory.
#if __CUDA_ARCH__ >= 900
#include <cooperative_groups.h>

#include "asynchronous.cuh"

namespace cg = cooperative_groups;

// The launch chooses the cluster, or has none.
KERNEL places_in_clusters(u32 (*out)[14]) {
    cg::cluster_group cluster = cg::this_cluster();
    dim3 within = cluster.block_index(), size = cluster.dim_blocks();
    dim3 which = __clusterIdx(), count = __clusterGridDimInClusters();
    u32 facts[] = {within.x, within.y, within.z, size.x, size.y, size.z, which.x, which.y, which.z,
                   count.x, count.y, count.z, cluster.block_rank(), cluster.num_blocks()};
    cluster.sync();
    for (int i = 0; i < 14; i++) out[blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z)][i] = facts[i];
}

// Each block owns 16 of its cluster's bins. It also passes a row to the next block, and reads the one before.
KERNEL __cluster_dims__(4) distributed_histogram(int* bins_out, int* rows_out, const int* xs) {
    __shared__ int bins[16], row[64], passed[64];
    cg::cluster_group cluster = cg::this_cluster();
    int t = threadIdx.x, x = xs[thread_id()], rank = cluster.block_rank();
    if (t < 16) bins[t] = 0;
    row[t] = x;
    cluster.sync();
    atomicAdd(cluster.map_shared_rank(bins, x / 16) + x % 16, 1);
    int* next = cluster.map_shared_rank(passed, (rank + 1) % 4);
    next[63 - t] = x + 100 * __isShared(next) + 1000 * __isClusterShared(next) + 10000 * cluster.query_shared_rank(next);
    int before = cluster.map_shared_rank(row, (rank + 3) % 4)[t];
    cluster.sync();
    if (t < 16) bins_out[16 * blockIdx.x + t] = bins[t];
    rows_out[thread_id()] = passed[t] + 100000 * before;
}

// Work goes on between the arrival and the wait, and a warp that has exited is not waited for.
KERNEL __cluster_dims__(2) split_cluster_barrier(int* out, const int* xs) {
    __shared__ int row[32];
    if (threadIdx.x >= 32) return;
    int t = threadIdx.x, i = 32 * blockIdx.x + t;
    row[t] = xs[i];
    PTX("barrier.cluster.arrive;");
    int own = xs[i ^ 1];
    PTX("barrier.cluster.wait;");
    out[i] = own - cg::this_cluster().map_shared_rank(row, blockIdx.x % 2 ^ 1)[t];
    PTX("barrier.cluster.arrive; barrier.cluster.wait;");
}

INLINE void start_together(Mbarrier& landed, int bytes) {
    if (threadIdx.x == 0) {
        landed.set_up(1);
        landed.expect(bytes);
    }
    proxy_fence();
    cluster_sync();
}

// st.async and red.async, of each width.
KERNEL __cluster_dims__(2) stores_that_count(u32* out, const uint4* xs) {
    __shared__ uint4 quads[32];
    __shared__ u64 pairs[32];
    __shared__ u32 words[32], totals[2];
    __shared__ Mbarrier landed;
    u32 t = threadIdx.x, other = blockIdx.x ^ 1, there = address_in(other, &landed);
    uint4 x = xs[thread_id()];
    if (t < 2) totals[t] = 0;
    start_together(landed, 32 * (16 + 8 + 4 + 4 + 4));
#define SEND(what, to, value, ...) \
    asm volatile(what " [%0], " value ", [%1];" ::"r"(address_in(other, to)), "r"(there), __VA_ARGS__ : "memory")
#define COUNTED ".shared::cluster.mbarrier::complete_tx::bytes"
    SEND("st.async" COUNTED ".v4.u32", quads + t, "{%2, %3, %4, %5}", "r"(x.x), "r"(x.y), "r"(x.z), "r"(x.w));
    SEND("st.async" COUNTED ".u64", pairs + (31 - t), "%2", "l"((u64)x.x << 32 | x.y));
    SEND("st.async" COUNTED ".u32", words + (t ^ 1), "%2", "r"(x.z));
    SEND("red.async.relaxed.cluster" COUNTED ".add.u32", totals, "%2", "r"(x.w));
    SEND("red.async.relaxed.cluster" COUNTED ".max.u32", totals + 1, "%2", "r"(x.w));
    landed.wait(0);
    store(out, quads[t].y, quads[t].w, pairs[t] >> 32, words[t], totals[t % 2]);
    cluster_sync();
}

// Each block copies a row to the other, and adds another to one there.
KERNEL __cluster_dims__(2) copies_between_blocks(u32* out, const u32* xs) {
    __shared__ alignas(16) u32 own[32], copied[32], sums[32];
    __shared__ Mbarrier landed;
    u32 t = threadIdx.x, other = blockIdx.x ^ 1, there = address_in(other, &landed);
    own[t] = xs[thread_id()];
    sums[t] = t;
    start_together(landed, 256);
    if (is_elected()) {
#define ACROSS(what, operation, to) \
    asm volatile(what ".shared::cluster.shared::cta.mbarrier::complete_tx::bytes" operation " [%0], [%1], 128, [%2];" \
                 ::"r"(address_in(other, to)), "r"(shared_address(own)), "r"(there) : "memory")
        ACROSS("cp.async.bulk", "", copied);
        ACROSS("cp.reduce.async.bulk", ".add.u32", sums);
    }
    landed.wait(0);
    store(out, copied[t], sums[t]);
    cluster_sync();
}

// Block 1 loads a run for blocks 0 and 2, and another for block 3. Block 2 loads a box for all four.
KERNEL __cluster_dims__(4) multicast_loads(u32* out, const u32* xs, MAP map) {
    __shared__ alignas(128) u32 box[32], run[32];
    __shared__ Mbarrier landed;
    u32 t = threadIdx.x, rank = blockIdx.x;
    run[t] = 7;
    start_together(landed, rank == 1 ? 128 : 256);
    if (rank == 1 && is_elected()) {
        asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [%0], [%1], 128, [%2], %3;"
                     ::"r"(shared_address(run)), "l"(xs), "r"(landed.address()), "h"((u16)5) : "memory");
        asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 128, [%2];"
                     ::"r"(address_in(3, run)), "l"(xs + 32), "r"(address_in(3, &landed)) : "memory");
    }
    if (rank == 2 && is_elected()) multicast_box(box, map, 4, 1, landed, 15);
    landed.wait(0);
    store(out, run[t], box[t]);
    cluster_sync();
}

#endif
