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

#if __CUDA_ARCH__ >= 890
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
