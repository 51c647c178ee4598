// Bugs of bulk copies, mbarriers, clusters and wgmma. With `mended` each kernel is right.
#include <cuda/barrier>

#include "../../conformance/suite/corpus/asynchronous.cuh"

#pragma nv_diag_suppress 177, 550, 20054
#define TWINS(name) KERNEL name(u32* out, u32* xs, int mended)
#define PAIR(name) KERNEL __cluster_dims__(2) name(u32* out, u32* xs, int mended)
#define TILE __shared__ alignas(128) u32 tile[128]; __shared__ Mbarrier full, empty; u32 t = threadIdx.x

INLINE void load_bulk(void* to, const void* from, int bytes, Mbarrier& landed) {
    asm volatile("cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
                 ::"r"(shared_address(to)), "l"(from), "r"(bytes), "r"(landed.address()) : "memory");
}

INLINE void store_bulk(void* to, const void* from, int bytes) {
    asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2; cp.async.bulk.commit_group;"
                 ::"l"(to), "r"(shared_address(from)), "r"(bytes) : "memory");
}

INLINE void arrive(Mbarrier& at) { asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(at.address()) : "memory"); }

INLINE void expect_only(Mbarrier& at, int bytes) {
    asm volatile("mbarrier.expect_tx.shared.b64 [%0], %1;" ::"r"(at.address()), "r"(bytes) : "memory");
}

INLINE void wait_for_sources() { PTX("cp.async.bulk.wait_group.read 0;"); }
INLINE void wait_for_targets() { PTX("cp.async.bulk.wait_group 0;"); }

INLINE void set_up(Mbarrier& full, int writers, Mbarrier& empty, int readers) {
    if (threadIdx.x == 0) full.set_up(writers), empty.set_up(readers);
    proxy_fence();
    __syncthreads();
}

INLINE void publish(u32* tile) {
    tile[threadIdx.x] = threadIdx.x;
    proxy_fence();
    __syncthreads();
}

// Byte counts and phases

TWINS(expects_half_a_copy) {
    TILE; set_up(full, 1, empty, 1);
    if (t == 0) full.expect(mended ? 256 : 128), load_bulk(tile, xs, 256, full);
    full.wait(0);
    out[t] = tile[t];
}

TWINS(expects_a_whole_tile) {
    TILE; set_up(full, 1, empty, 1);
    if (t == 0) full.expect(mended ? 256 : 512), load_bulk(tile, xs, 256, full);
    full.wait(0);
    out[t] = tile[t];
}

TWINS(reads_before_the_wait) {
    TILE; set_up(full, 1, empty, 1);
    if (t == 0) full.expect(256), load_bulk(tile, xs, 256, full);
    __syncthreads();
    if (mended) full.wait(0);
    out[t] = ((volatile u32*)tile)[t];
    full.wait(0);
}

TWINS(expects_one_of_two_copies) {
    TILE; set_up(full, 1, empty, 1);
    if (t == 0) full.expect(mended ? 256 : 128), load_bulk(tile, xs, 128, full), load_bulk(tile + 32, xs, 128, full);
    full.wait(0);
    out[t] = tile[t];
}

TWINS(expects_after_a_copy_too_little) {
    TILE; set_up(full, 1, empty, 1);
    if (t == 0) load_bulk(tile, xs, 256, full), full.expect(mended ? 256 : 64);
    full.wait(0);
    out[t] = tile[t];
}

TWINS(expects_with_no_arrival_after) {
    TILE; set_up(full, 1, empty, 1);
    if (t == 0) expect_only(full, 256), load_bulk(tile, xs, 256, full);
    if (t == (mended ? 0 : 32)) arrive(full);
    full.wait(0);
    out[t] = tile[t];
}

TWINS(parity_never_flips) {
    TILE; set_up(full, 1, empty, 1);
    for (int turn = 0; turn < 3; turn++) {
        if (t == 0) full.expect(256), load_bulk(tile, xs + 64 * turn, 256, full);
        full.wait(mended ? turn % 2 : 0);
        out[t] += tile[t];
        __syncthreads();
    }
}

TWINS(waits_for_the_phase_before) {
    TILE; set_up(full, 1, empty, 1);
    if (t == 0) full.expect(256), load_bulk(tile, xs, 256, full);
    full.wait(!mended);
    out[t] = tile[t];
}

TWINS(skips_two_phases) {
    TILE; set_up(full, 1, empty, 1);
    if (t == 0)
        for (int turn = 0; turn < 3; turn++) full.expect(256), load_bulk(tile, xs, 256, full), full.wait(turn % 2);
    if (mended) __syncthreads();
    if (t >= 32) full.wait(0), out[t] = tile[t];
}

TWINS(waiter_left_behind) {
    TILE; set_up(full, 1, empty, 1);
    if (t == 32) arrive(full);
    full.wait(0);
    if (mended) __syncthreads(); else __nanosleep(100);
    if (t == 32) arrive(full);
}

TWINS(hangs_in_a_back_off) {
    __shared__ alignas(16) u32 tile[64];
    __shared__ cuda::barrier<cuda::thread_scope_block> full;
    if (threadIdx.x == 0) init(&full, 64);
    __syncthreads();
    if (threadIdx.x == 0) cuda::device::memcpy_async_tx(tile, xs, cuda::aligned_size_t<16>(256), full);
    full.wait(cuda::device::barrier_arrive_tx(full, 1, mended ? 4 : 8));
    out[threadIdx.x] = tile[threadIdx.x];
}

TWINS(set_up_unseen) {
    TILE;
    if (t == 0) full.set_up(1), full.expect(256), load_bulk(tile, xs, 256, full);
    if (mended) __syncthreads();
    full.wait(0);
    out[t] = tile[t];
}

TWINS(used_after_invalidation) {
    TILE; set_up(full, 1, empty, 1);
    if (t == 0) {
        asm volatile("mbarrier.inval.shared.b64 [%0];" ::"r"(full.address()) : "memory");
        if (mended) full.set_up(1);
        arrive(full);
    }
}

// Stages, sources and targets

TWINS(releases_before_reading) {
    TILE; set_up(full, 1, empty, 32);
    for (int turn = 0; turn < 3; turn++)
        if (t == 32) empty.wait(turn % 2 ^ 1), full.expect(128), load_bulk(tile, xs + 32 * turn, 128, full);
        else if (t < 32) {
            full.wait(turn % 2);
            if (!mended) arrive(empty);
            out[t] += ((volatile u32*)tile)[t];
            if (mended) arrive(empty);
        }
}

TWINS(loads_over_a_load) {
    TILE; set_up(full, 1, empty, 1);
    if (t) return;
    full.expect(256), load_bulk(tile, xs, 256, full);
    if (mended) full.wait(0);
    empty.expect(16), load_bulk(tile + 60, xs, 16, empty);
    full.wait(0), empty.wait(0);
}

TWINS(writes_the_source_of_a_load) {
    TILE; set_up(full, 1, empty, 1);
    if (t == 0) full.expect(256), load_bulk(tile, xs, 256, full);
    if (mended) full.wait(0);
    __syncthreads();
    xs[t] = 0;
    full.wait(0);
}

TWINS(lets_one_group_too_many_fly) {
    TILE;
    for (int turn = 0; turn < 4; turn++) {
        publish(tile + turn % 2 * 64);
        if (t == 0) {
            store_bulk(out + 64 * turn, tile + turn % 2 * 64, 256);
            if (mended) PTX("cp.async.bulk.wait_group.read 1;"); else PTX("cp.async.bulk.wait_group.read 2;");
        }
        __syncthreads();
    }
    if (t == 0) wait_for_targets();
}

TWINS(only_the_issuer_knows) {
    TILE; publish(tile);
    if (t == 0) store_bulk(out, tile, 256), wait_for_sources();
    if (mended) __syncthreads();
    if (t >= 32) ((volatile u32*)tile)[t] = 0;
}

TWINS(reads_the_target_of_a_store) {
    TILE; publish(tile);
    if (t == 0) {
        store_bulk(out, tile, 256);
        if (mended) wait_for_targets(); else wait_for_sources();
    }
    __syncthreads();
    xs[t] = out[63 - t];
}

TWINS(fences_in_place_of_a_wait) {
    TILE; publish(tile);
    if (t == 0) {
        store_bulk(out, tile, 256);
        if (mended) wait_for_targets(); else wait_for_sources();
        __threadfence();
    }
    __syncthreads();
    xs[t] = out[63 - t];
}

TWINS(two_stores_to_one_place) {
    TILE; publish(tile);
    if (t) return;
    store_bulk(out, tile, 128);
    if (mended) wait_for_targets();
    store_bulk(out + 28, tile + 32, 128);
    wait_for_targets();
}

TWINS(exits_before_its_store) {
    TILE; publish(tile);
    if (t == 0) store_bulk(out, tile, 256);
    if (t == 0 && mended) wait_for_sources();
}

TWINS(stores_before_the_barrier) {
    TILE; tile[t] = t; proxy_fence();
    if (mended) __syncthreads(); else __syncwarp();
    if (t == 32) store_bulk(out, tile, 256), wait_for_targets();
}

TWINS(stores_what_nothing_wrote) {
    TILE; publish(tile);
    if (t == 0) store_bulk(out, tile, mended ? 256 : 272), wait_for_targets();
}

TWINS(loads_past_the_buffer) {
    TILE; set_up(full, 1, empty, 1);
    if (t == 0) full.expect(256), load_bulk(tile, xs + (mended ? 192 : 196), 256, full), full.wait(0);
}

TWINS(loads_from_an_odd_address) {
    TILE; set_up(full, 1, empty, 1);
    if (t == 0) full.expect(256), load_bulk(tile, xs + (mended ? 4 : 2), 256, full), full.wait(0);
}

// One test of a phase may fail, unless that has surely ended. `way` 2 is right, and 3 needs no wait.
KERNEL tests_once(u32* out, u32* xs, int way) {
    TILE; set_up(full, 1, empty, 1);
    if (t == 0 && way < 3) full.expect(256), load_bulk(tile, xs, 256, full);
    if (way == 3) tile[t] = t;
    if (t == 0 && way == 3) arrive(full);
    __syncthreads();
    if (!full.try_wait(0) && way) full.wait(way % 2);
    out[t] = tile[t];
}

// Each block adds ones: the first by atomics, and the second by a bulk reduction.
KERNEL adds_in_both_proxies(u32* out) {
    TILE; tile[t] = 1; proxy_fence();
    __syncthreads();
    if (blockIdx.x == 0) atomicAdd(out + t, 1);
    else if (t == 0)
        asm volatile("cp.reduce.async.bulk.global.shared::cta.bulk_group.add.u32 [%0], [%1], 256;" ::"l"(out), "r"(shared_address(tile)) : "memory");
    finish_stores();
}

#if __CUDA_ARCH__ >= 1000
// Zeros the second 64 bytes, and stores two bytes of every four.
KERNEL clears_and_masks(u32* out) {
    TILE; tile[t] = ~0u;
    __syncthreads();
    if (t == 0) asm volatile("st.bulk.shared::cta [%0], 64, 0;" ::"r"(shared_address(tile + 16)) : "memory");
    proxy_fence();
    __syncthreads();
    if (t == 0)
        asm volatile("cp.async.bulk.global.shared::cta.bulk_group.cp_mask [%0], [%1], 256, %2;" ::"l"(out), "r"(shared_address(tile)), "h"(u16(0x6666)) : "memory");
    finish_stores();
}
#endif

// Warnings

TWINS(exits_before_its_load) {
    TILE; set_up(full, 1, empty, 1);
    if (t == 0) full.expect(256), load_bulk(tile, xs, 256, full);
    if (t == 32 && mended) full.wait(0);
}

TWINS(only_the_issuer_fences_and_too_soon) {
    TILE; tile[t] = t;
    if (t == 0 && !mended) proxy_fence();
    __syncthreads();
    if (t == 0 && mended) proxy_fence();
    if (t == 0) store_bulk(out, tile, 256), wait_for_targets();
}

TWINS(fences_the_wrong_memory) {
    TILE; set_up(full, 1, empty, 1);
    xs[t] = t;
    if (mended == 1) PTX("fence.proxy.async.global;"); else if (mended) PTX("fence.proxy.async;"); else proxy_fence();
    __syncthreads();
    if (t == 0) full.expect(256), load_bulk(tile, xs, 256, full);
    full.wait(0);
    out[t] = tile[t];
}

// Clusters

INLINE u32* theirs(u32* own) { return (u32*)__cluster_map_shared_rank(own, blockIdx.x % 2 ^ 1); }

PAIR(writes_before_the_other_starts) {
    TILE;
    if (mended) PTX("barrier.cluster.arrive.relaxed; barrier.cluster.wait;");
    theirs(tile)[t] = t;
    cluster_sync();
    out[thread_id()] = tile[t];
}

PAIR(reads_after_a_relaxed_barrier) {
    TILE; tile[t] = t;
    if (mended) cluster_sync(); else PTX("barrier.cluster.arrive.relaxed; barrier.cluster.wait;");
    out[thread_id()] = theirs(tile)[t];
    cluster_sync();
}

PAIR(overwrites_what_the_other_reads) {
    TILE; tile[t] = t;
    cluster_sync();
    out[thread_id()] = theirs(tile)[t];
    if (mended) cluster_sync(); else __syncthreads();
    tile[t] = 0;
    cluster_sync();
}

PAIR(reads_between_arrival_and_wait) {
    TILE; tile[t] = t;
    cluster_sync();
    if (mended) out[thread_id()] = theirs(tile)[t];
    PTX("barrier.cluster.arrive;");
    if (!mended) out[thread_id()] = theirs(tile)[t];
    PTX("barrier.cluster.wait;");
}

PAIR(arrives_before_the_other_sets_up) {
    TILE; cluster_sync();
    if (blockIdx.x % 2 == 0 && t == 0) full.set_up(1);
    if (mended) cluster_sync(); else if (blockIdx.x % 2) __nanosleep(100);
    if (blockIdx.x % 2 && t == 0) full.arrive_in(0);
    cluster_sync();
}

PAIR(arrives_where_no_one_waits) {
    TILE; set_up(full, 1, empty, 1); cluster_sync();
    if (t == 0) full.arrive_in(blockIdx.x % 2 ^ 1);
    if (mended) full.wait(0);
}

PAIR(releases_to_its_own_block_only) {
    TILE; set_up(full, 64, empty, 1); cluster_sync();
    theirs(tile)[t] = t;
    if (mended) PTX("fence.acq_rel.cluster;");
    full.arrive_in(blockIdx.x % 2 ^ 1);
    full.wait(0);
    out[thread_id()] = tile[t];
    cluster_sync();
}

PAIR(waits_at_the_others_mbarrier) {
    TILE; set_up(full, 1, empty, 1); cluster_sync();
    if (t == 0) arrive(full);
    asm volatile("{.reg .pred p; mbarrier.test_wait.parity.shared.b64 p, [%1], 1; selp.u32 %0, 1, 0, p;}"
                 : "=r"(out[thread_id()]) : "r"(address_in(blockIdx.x % 2 ^ !mended, &empty)) : "memory");
    cluster_sync();
}

PAIR(names_a_third_block) {
    TILE; tile[t] = t; cluster_sync();
    out[thread_id()] = ((u32*)__cluster_map_shared_rank(tile, mended ? 1 : 2))[t];
    cluster_sync();
}

PAIR(one_block_misses_the_barrier) {
    TILE; set_up(full, 1, empty, 1);
    if (blockIdx.x % 2 && !mended) full.wait(0);
    cluster_sync();
}

PAIR(multicasts_beyond_the_cluster) {
    TILE; set_up(full, 1, empty, 1);
    if (t == 0) full.expect(256);
    cluster_sync();
    if (blockIdx.x % 2 == 0 && t == 0)
        asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [%0], [%1], 256, [%2], %3;"
                     ::"r"(shared_address(tile)), "l"(xs), "r"(full.address()), "h"(u16(mended ? 3 : 7)) : "memory");
    full.wait(0);
    cluster_sync();
}

// Two words of one piece of 16 bytes count on two mbarriers.
PAIR(reads_the_other_counted_word) {
    TILE; set_up(full, 1, empty, 1);
    if (t == 0) full.expect(4), empty.expect(4);
    cluster_sync();
    if (t < 2)
        asm volatile("st.async.shared::cluster.mbarrier::complete_tx::bytes.u32 [%0], %1, [%2];"
                     ::"r"(address_in(blockIdx.x % 2 ^ 1, tile + t)), "r"(t), "r"(address_in(blockIdx.x % 2 ^ 1, t ? &empty : &full)) : "memory");
    full.wait(0);
    out[thread_id()] = ((volatile u32*)tile)[!mended];
    empty.wait(0);
    cluster_sync();
}

PAIR(exits_while_copying_across) {
    TILE; set_up(full, 1, empty, 1); publish(tile);
    if (t == 0) full.expect(256);
    cluster_sync();
    if (t == 0)
        asm volatile("cp.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes [%0], [%1], 256, [%2];"
                     ::"r"(address_in(blockIdx.x % 2 ^ 1, tile + 64)), "r"(shared_address(tile)), "r"(address_in(blockIdx.x % 2 ^ 1, &full)) : "memory");
    full.wait(0);
    if (mended) cluster_sync();
}

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

// Products, for blocks of 256 threads. A is in registers, and B is 256 bytes.
INLINE void multiply(u32 (&d)[4], const u32* b) {
    asm volatile("wgmma.fence.sync.aligned; wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, {%5, %5, %5, %5}, %4, 1, 1, 1, 0;"
                 "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"
                 : FOUR(d, 0) : "l"(u64(shared_address(b) / 16 | 8 << 16)), "r"(0x3c003c00) : "memory");
}

#define PRODUCTS(name) KERNEL __maxnreg__(64) name(u32* out, u32* xs, int mended)

PRODUCTS(multiplies_before_the_load_lands) {
    TILE; set_up(full, 1, empty, 1);
    u32 d[4] = {};
    if (t == 0) full.expect(256), load_bulk(tile, xs, 256, full);
    if (mended || t < 128) full.wait(0);
    multiply(d, tile);
    out[t] = d[0];
}

PRODUCTS(overwrites_the_other_warpgroups_operand) {
    TILE; u32 d[4] = {};
    if (t < 64) tile[t] = xs[t];
    proxy_fence();
    __syncthreads();
    multiply(d, tile);
    if (mended) __syncthreads();
    if (t < 64) ((volatile u32*)tile)[t] = 0;
    out[t] = d[0];
}

PRODUCTS(multiplies_what_nothing_wrote) {
    TILE; u32 d[4] = {};
    if (t < 63 + mended) tile[t] = xs[t];
    proxy_fence();
    __syncthreads();
    multiply(d, tile);
    out[t] = d[1];
}

PRODUCTS(multiplies_with_no_proxy_fence) {
    TILE; u32 d[4] = {};
    if (t < 64) tile[t] = xs[t];
    if (mended) proxy_fence();
    __syncthreads();
    multiply(d, tile);
    out[t] = d[0];
}

PRODUCTS(one_warp_skips_the_product) {
    TILE; u32 d[4] = {};
    if (t < 64) tile[t] = xs[t];
    proxy_fence();
    __syncthreads();
    if (mended || __shfl_sync(ALL_LANES, t / 32, 0) != 2) multiply(d, tile);
    out[t] = d[0];
}

PRODUCTS(asks_for_more_than_was_freed) {
    if (threadIdx.x < 128) PTX("setmaxnreg.dec.sync.aligned.u32 40;");
    else if (mended) PTX("setmaxnreg.inc.sync.aligned.u32 88;");
    else PTX("setmaxnreg.inc.sync.aligned.u32 96;");
}

#endif
