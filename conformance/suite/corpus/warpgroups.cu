// wgmma in each type. The caller lays out shared memory, and says which product to run.
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
#include "asynchronous.cuh"

// `sums` and `held` have a row for each register: those of the accumulator, and A's and the metadata.
#define PRODUCT_PARAMETERS u32 (*sums)[128], const u32 (*held)[128], const u32* image, int words, u64 a, u64 b, int adds, int which

#define BEGIN \
    extern __shared__ __align__(1024) u32 memory[]; \
    u32 d[16], r[5], t = threadIdx.x; \
    for (int i = t; i < words; i += 128) memory[i] = image[i]; \
    _Pragma("unroll") for (int i = 0; i < 16; i++) d[i] = sums[i][t]; \
    _Pragma("unroll") for (int i = 0; i < 5; i++) r[i] = held[i][t]; \
    a += shared_address(memory) / 16; \
    b += shared_address(memory) / 16; \
    proxy_fence(); \
    __syncthreads()

#define END _Pragma("unroll") for (int i = 0; i < 16; i++) sums[i][t] = d[i]

#define WIDE "{%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15}"
#define PACKED "{%0, %1, %2, %3, %4, %5, %6, %7}"
#define SHARED ", %16, %17"
#define HELD ", {%18, %19, %20, %21}, %17"
#define DENSE(text) "wgmma.mma_async.sync.aligned.m64n32" text
#define SPARSE(text) "wgmma.mma_async.sp.sync.aligned.m64n32" text
#define PRODUCT(number, text) \
    if (which == number) \
        asm volatile("{.reg .pred p; setp.ne.u32 p, %23, 0; wgmma.fence.sync.aligned; " text \
                     "; wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;}" \
                     : SIXTEEN(d, 0) : "l"(a), "l"(b), "r"(r[0]), "r"(r[1]), "r"(r[2]), "r"(r[3]), "r"(r[4]), "r"(adds) : "memory")

KERNEL wgmma_halves(PRODUCT_PARAMETERS) {
    BEGIN;
    PRODUCT(0, DENSE("k16.f32.f16.f16") WIDE SHARED ", p, 1, 1, 0, 0");
    PRODUCT(1, DENSE("k16.f32.bf16.bf16") WIDE SHARED ", p, -1, 1, 1, 1");
    PRODUCT(2, DENSE("k16.f16.f16.f16") PACKED HELD ", p, 1, -1, 1");
    PRODUCT(3, DENSE("k16.f32.bf16.bf16") WIDE HELD ", p, -1, 1, 0");
    END;
}

KERNEL wgmma_tf32_and_fp8(PRODUCT_PARAMETERS) {
    BEGIN;
    PRODUCT(0, DENSE("k8.f32.tf32.tf32") WIDE SHARED ", p, 1, -1");
    PRODUCT(1, DENSE("k8.f32.tf32.tf32") WIDE HELD ", p, 1, 1");
    PRODUCT(2, DENSE("k32.f32.e4m3.e5m2") WIDE SHARED ", p, 1, 1");
    PRODUCT(3, DENSE("k32.f16.e5m2.e4m3") PACKED HELD ", p, -1, 1");
    END;
}

KERNEL wgmma_integers(PRODUCT_PARAMETERS) {
    BEGIN;
    PRODUCT(0, DENSE("k32.s32.s8.u8") WIDE SHARED ", p");
    PRODUCT(1, DENSE("k32.satfinite.s32.u8.s8") WIDE HELD ", p");
    PRODUCT(2, DENSE("k256.s32.b1.b1.and.popc") WIDE SHARED ", p");
    END;
}

KERNEL wgmma_sparse(PRODUCT_PARAMETERS) {
    BEGIN;
    PRODUCT(0, SPARSE("k32.f32.f16.f16") WIDE SHARED ", %22, 1, p, 1, 1, 0, 0");
    PRODUCT(1, SPARSE("k32.f32.bf16.bf16") WIDE HELD ", %22, 0, p, 1, 1, 1");
    PRODUCT(2, SPARSE("k16.f32.tf32.tf32") WIDE SHARED ", %22, 1, p, 1, 1");
    PRODUCT(3, SPARSE("k64.f32.e4m3.e4m3") WIDE HELD ", %22, 0, p, 1, 1");
    PRODUCT(4, SPARSE("k64.s32.s8.s8") WIDE SHARED ", %22, 0, p");
    END;
}

#endif
