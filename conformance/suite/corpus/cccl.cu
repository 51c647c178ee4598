// Kernels on CUB's block primitives and libcu++'s synchronisation. Both are slow to compile.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>

#include <cub/block/block_histogram.cuh>
#include <cub/block/block_load.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/block/block_store.cuh>
#include <cub/warp/warp_reduce.cuh>
#include <cuda/atomic>
#include <cuda/barrier>
#include <cuda/latch>
#include <cuda/pipeline>
#include <cuda/semaphore>

#include "common.cuh"

#pragma nv_diag_suppress static_var_with_dynamic_init

namespace cg = cooperative_groups;
constexpr auto BLOCK = cuda::thread_scope_block;
constexpr auto DEVICE = cuda::thread_scope_device;

// The last warps have nothing to add, and leave their values unset.
template <cub::BlockReduceAlgorithm METHOD> INLINE void reduce(int* out, const int* xs, int n) {
    using Reduce = cub::BlockReduce<int, 128, METHOD>;
    __shared__ typename Reduce::TempStorage scratch;
    int x;
    if (threadIdx.x < n) x = xs[threadIdx.x];
    int sum = Reduce(scratch).Sum(x, n);
    if (threadIdx.x == 0) *out = sum;
}

KERNEL cub_block_reduce(int* out, const int* xs, int n) {
    reduce<cub::BLOCK_REDUCE_WARP_REDUCTIONS>(out, xs, n);
    reduce<cub::BLOCK_REDUCE_RAKING>(out + 1, xs, n);
}

KERNEL cub_warp_reduce(float* out, const float* xs, int n) {
    using Reduce = cub::WarpReduce<float, 8>;
    __shared__ Reduce::TempStorage scratch[8];
    float sum = Reduce(scratch[threadIdx.x / 8]).Sum(xs[threadIdx.x], n);
    if (threadIdx.x % 8 == 0) out[threadIdx.x / 8] = sum;
}

KERNEL cub_block_scan(int* out, const int* xs, int n) {
    using Load = cub::BlockLoad<int, 64, 4, cub::BLOCK_LOAD_WARP_TRANSPOSE>;
    using Scan = cub::BlockScan<int, 64>;
    using Store = cub::BlockStore<int, 64, 4, cub::BLOCK_STORE_TRANSPOSE>;
    __shared__ union { Load::TempStorage load; Scan::TempStorage scan; Store::TempStorage store; } scratch;
    int items[4];
    Load(scratch.load).Load(xs, items, n, 0);
    __syncthreads();
    Scan(scratch.scan).InclusiveSum(items, items);
    __syncthreads();
    Store(scratch.store).Store(out, items, n);
}

KERNEL cub_block_sort(u16* keys, int* values) {
    using Sort = cub::BlockRadixSort<u16, 64, 3, int>;
    __shared__ Sort::TempStorage scratch;
    u16 own_keys[3];
    int own_values[3];
    cub::LoadDirectBlocked(threadIdx.x, keys, own_keys);
    cub::LoadDirectBlocked(threadIdx.x, values, own_values);
    Sort(scratch).Sort(own_keys, own_values);
    cub::StoreDirectBlocked(threadIdx.x, keys, own_keys);
    cub::StoreDirectBlocked(threadIdx.x, values, own_values);
}

template <cub::BlockHistogramAlgorithm METHOD> INLINE void count(u32* out, const u8* xs) {
    using Histogram = cub::BlockHistogram<u8, 64, 4, 32, METHOD>;
    __shared__ typename Histogram::TempStorage scratch;
    __shared__ u32 bins[32];
    u8 items[4];
    cub::LoadDirectBlocked(threadIdx.x, xs, items);
    Histogram(scratch).Histogram(items, bins);
    __syncthreads();
    if (threadIdx.x < 32) out[threadIdx.x] = bins[threadIdx.x];
}

KERNEL cub_block_histogram(u32* out, const u8* xs) {
    count<cub::BLOCK_HISTO_ATOMIC>(out, xs);
    count<cub::BLOCK_HISTO_SORT>(out + 32, xs);
}

// Each round, every thread takes on its opposite's value and adds one.
KERNEL barrier_rounds(int* out, const int* xs, int rounds) {
    __shared__ cuda::barrier<BLOCK> barrier;
    __shared__ int row[64];
    if (threadIdx.x == 0) init(&barrier, 64);
    __syncthreads();
    int x = xs[thread_id()];
    for (int round = 0; round < rounds; round++) {
        row[threadIdx.x] = x;
        barrier.arrive_and_wait();
        x = row[63 - threadIdx.x] + 1;
        barrier.wait(barrier.arrive());
    }
    out[thread_id()] = x;
}

KERNEL barrier_with_copy(int* out, const int* xs) {
    __shared__ cuda::barrier<BLOCK> barrier;
    __shared__ alignas(16) int row[64];
    auto block = cg::this_thread_block();
    if (threadIdx.x == 0) init(&barrier, 64);
    block.sync();
    cuda::memcpy_async(block, row, xs + 64 * blockIdx.x, cuda::aligned_size_t<16>(sizeof row), barrier);
    barrier.arrive_and_wait();
    out[thread_id()] = row[63 - threadIdx.x];
}

// One warp copies rows in, and the other sums them backwards.
KERNEL block_pipeline(int* out, const int* xs, int rows) {
    __shared__ cuda::pipeline_shared_state<BLOCK, 2> state;
    __shared__ int stages[2][32];
    bool produces = threadIdx.x < 32;
    auto role = produces ? cuda::pipeline_role::producer : cuda::pipeline_role::consumer;
    auto pipeline = cuda::make_pipeline(cg::this_thread_block(), &state, role);
    int sum = 0;
    for (int row = 0; row < rows; row++) {
        if (produces) {
            pipeline.producer_acquire();
            cuda::memcpy_async(&stages[row % 2][lane_id()], xs + 32 * row + lane_id(), sizeof(int), pipeline);
            pipeline.producer_commit();
        } else {
            pipeline.consumer_wait();
            sum += stages[row % 2][31 - lane_id()];
            pipeline.consumer_release();
        }
    }
    if (!produces) out[lane_id()] = sum;
}

__device__ cuda::binary_semaphore<DEVICE> turn(1);

KERNEL semaphore_guards(int* total, const int* xs) {
    if (lane_id() > 1) return;
    turn.acquire();
    *total = *total + xs[thread_id()];
    turn.release();
}

// The first block hands a row to the others, and all of them keep a maximum.
KERNEL atomic_refs(int* out, int* row, int* ready, int* largest, const int* xs) {
    cuda::atomic_ref<int, DEVICE> flag(*ready);
    if (blockIdx.x == 0) {
        row[threadIdx.x] = 2 * xs[threadIdx.x];
        __syncthreads();
        if (threadIdx.x == 0) flag.store(1, cuda::memory_order_release);
    } else {
        flag.wait(0, cuda::memory_order_acquire);
    }
    out[thread_id()] = row[31 - threadIdx.x];
    cuda::atomic_ref<int, DEVICE>(*largest).fetch_max(xs[thread_id()], cuda::memory_order_relaxed);
}

KERNEL grid_barriers(int* xs, int* other, int rounds) {
    for (int round = 0; round < rounds; round++) {
        other[thread_id()] = xs[thread_count() - 1 - thread_id()] + 1;
        cg::this_grid().sync();
        xs[thread_id()] = other[(thread_id() + 1) % thread_count()];
        cg::this_grid().sync();
    }
}

KERNEL wide_tiles(int* out, const int* xs) {
    __shared__ int row[128];
    auto tile = cg::tiled_partition<64>(cg::this_thread_block());
    int x = row[threadIdx.x] = xs[thread_id()];
    tile.sync();
    int opposite = row[threadIdx.x ^ 63];
    store(out, opposite, cg::reduce(tile, x, cg::plus<int>()), tile.shfl(x, 40), tile.any(x > 990));
}
