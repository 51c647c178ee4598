// Kernels on NVIDIA's C++ headers, which are slow to compile and so are kept to this one file.
#include <cooperative_groups.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <mma.h>

#include "common.cuh"

namespace cg = cooperative_groups;
using namespace nvcuda;

KERNEL half2_swizzles(half2* out, const half2* as, const half2* bs) {
    half2 a = as[thread_id()], b = bs[thread_id()];
    store(out, __hadd2(__lowhigh2highlow(a), b), __hmul2(__low2half2(a), __high2half2(b)),
          __hsub2(__habs2(a), __highs2half2(a, b)), __hfma2(a, __float2half2_rn(0.5f), __hneg2(b)),
          __hmul2(a, __floats2half2_rn(3, -0.25f)), __hble2(a, b) ? a : b);
}

KERNEL half_library(half* out, const half* as, const half* bs) {
    half a = as[thread_id()], b = bs[thread_id()];
    store(out, a / b, hsqrt(a), hrcp(b), hexp(a), hlog(b), hceil(a), htrunc(b));
}

KERNEL bfloat_axpy(nv_bfloat162* ys, int* positives, const nv_bfloat162* xs, float scale) {
    nv_bfloat162 y = __hfma2(__float2bfloat162_rn(scale), xs[thread_id()], ys[thread_id()]);
    ys[thread_id()] = y;
    positives[thread_id()] = (y.x > nv_bfloat16(0.0f)) + (__high2float(y) > 0);
}

KERNEL narrow_atomics(half* singles, half2* pairs, nv_bfloat16* bfloats, const int* xs) {
    int i = thread_id() % 8, x = xs[thread_id()];
    atomicAdd(singles + i, __int2half_rn(x));
    atomicAdd(pairs + i, __floats2half2_rn(x, 1));
    atomicAdd(bfloats + i, __int2bfloat16_rn(x));
}

// Each warp makes 32 by 8 of relu(A B), with A column-major and B row-major.
KERNEL wmma_layer(float* c, const half* at, const half* b, int depth) {
    wmma::fragment<wmma::matrix_a, 32, 8, 16, half, wmma::col_major> x;
    wmma::fragment<wmma::matrix_b, 32, 8, 16, half, wmma::row_major> y;
    wmma::fragment<wmma::accumulator, 32, 8, 16, float> sum;
    int top = threadIdx.x / 32 * 32;
    wmma::fill_fragment(sum, 0);
    for (int k = 0; k < depth; k += 16) {
        wmma::load_matrix_sync(x, at + k * 64 + top, 64);
        wmma::load_matrix_sync(y, b + k * 8, 8);
        wmma::mma_sync(sum, x, y, sum);
    }
    for (float& element : sum.x) element = fmaxf(element, 0);
    wmma::store_matrix_sync(c + top * 8, sum, 8, wmma::mem_row_major);
}

KERNEL tiled_groups(int* out, const int* xs) {
    auto tile = cg::tiled_partition<8>(cg::this_thread_block());
    int x = xs[thread_id()], sum = x;
    for (int step = 4; step; step /= 2) sum += tile.shfl_xor(sum, step);
    store(out, sum, tile.ballot(x > 0), tile.meta_group_rank(), tile.shfl(x, 3));
}

// Whichever lanes happen to be together take their places with one atomic.
KERNEL aggregated_append(int* out, int* count, const int* xs) {
    int x = xs[thread_id()], first = 0;
    if (x <= 0) return;
    auto group = cg::coalesced_threads();
    if (group.thread_rank() == 0) first = atomicAdd(count, group.size());
    out[group.shfl(first, 0) + group.thread_rank()] = x;
}
