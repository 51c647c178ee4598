// The instructions that Khattak and Mikaitis measured. A block has one dot product, in row 0 of A
// and column 0 of B, and everything else is +0.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <mma.h>
using namespace nvcuda::wmma;

template <int K, class Factor, class Held, class Sum>
__device__ void through_wmma(Sum* cs, const Held* as, const Held* bs) {
    fragment<matrix_a, 16, 16, K, Factor, row_major> a;
    fragment<matrix_b, 16, 16, K, Factor, col_major> b;
    fragment<accumulator, 16, 16, K, Sum> c;
    load_matrix_sync(a, as + blockIdx.x * 16 * K, K);
    load_matrix_sync(b, bs + blockIdx.x * 16 * K, K);
    load_matrix_sync(c, cs + blockIdx.x * 256, 16, mem_row_major);
    mma_sync(c, a, b, c);
    store_matrix_sync(cs + blockIdx.x * 256, c, 16, mem_row_major);
}

#define WMMA(name, k, Factor, Held, Sum) \
    extern "C" __global__ void name(Sum* c, const Held* a, const Held* b) { \
        through_wmma<k, Factor>(c, a, b); \
    }

WMMA(fp16, 16, half, half, float)
WMMA(fp16_acc16, 16, half, half, half)
WMMA(bf16, 16, nv_bfloat16, nv_bfloat16, float)
WMMA(tf32, 8, precision::tf32, float, float)

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
// The operands lie in shared memory, where the second 16 bytes of a row come 128 after the first.
#define WGMMA(type) \
    extern "C" __global__ void type(unsigned* cs, const unsigned* a, const unsigned* b) { \
        __shared__ alignas(128) unsigned tiles[576]; \
        for (int at = threadIdx.x; at < 576; at += 128) \
            tiles[at] = at % 32 >= 4 || at >= 128 ? 0 : (at < 64 ? b : a)[blockIdx.x * 128 + at / 32 % 2 * 4 + at % 4]; \
        unsigned c[4] = {threadIdx.x ? 0 : cs[blockIdx.x * 32]}; \
        unsigned long long of_b = __cvta_generic_to_shared(tiles) / 16 | 8 << 16 | 16ull << 32; \
        asm volatile("fence.proxy.async; bar.sync 0; wgmma.fence.sync.aligned;" \
            "wgmma.mma_async.sync.aligned.m64n8k32.f32." #type "." #type " {%0,%1,%2,%3}, %4, %5, 1, 1, 1;" \
            "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" \
            : "+r"(c[0]), "+r"(c[1]), "+r"(c[2]), "+r"(c[3]) : "l"(of_b + 16), "l"(of_b) : "memory"); \
        if (threadIdx.x == 0) cs[blockIdx.x * 32] = c[0]; \
    }

WGMMA(e4m3)
WGMMA(e5m2)
#elif __CUDA_ARCH__ >= 890
// Only the first register of C is kept, in which lane 0 has element (0, 0).
#define FP8(name, types, d, c) \
    extern "C" __global__ void name(unsigned* cs, const unsigned* a, const unsigned* b) { \
        int word = blockIdx.x * 128 + threadIdx.x / 4 * 8 + threadIdx.x % 4; \
        asm("{ .reg .b32 rest<3>; mma.sync.aligned.m16n8k32.row.col." types " " d \
            ", {%1,%5,%2,%5}, {%3,%4}, " c "; }" \
            : "+r"(cs[blockIdx.x * 32 + threadIdx.x]) \
            : "r"(a[word]), "r"(a[word + 4]), "r"(b[word]), "r"(b[word + 4]), "r"(0)); \
    }
#define BOTH(type) \
    FP8(type, "f32." #type "." #type ".f32", "{%0,rest0,rest1,rest2}", "{%0,%5,%5,%5}") \
    FP8(type##_acc16, "f16." #type "." #type ".f16", "{%0,rest0}", "{%0,%5}")

BOTH(e4m3)
BOTH(e5m2)
#endif
