// Products in which A is half zeros, and only the other half is held.
#include "products.cuh"

KERNEL sparse_halves(Operands* next) {
    PRODUCT(next, ORDERED "m16n8k16.row.col.f32.f16.f16.f32", 2, 2, 4, METADATA(3));
    PRODUCT(next, SPARSE "m16n8k16.row.col.f16.f16.f16.f16", 2, 2, 2, METADATA(2));
    PRODUCT(next, SPARSE "m16n8k32.row.col.f32.bf16.bf16.f32", 4, 4, 4, METADATA(1));
    PRODUCT(next, ORDERED "m16n8k32.row.col.f16.f16.f16.f16", 4, 4, 2, METADATA(0));
}

KERNEL sparse_tf32(Operands* next) {
    PRODUCT(next, SPARSE "m16n8k8.row.col.f32.tf32.tf32.f32", 2, 2, 4, METADATA(1));
    PRODUCT(next, ORDERED "m16n8k16.row.col.f32.tf32.tf32.f32", 4, 4, 4, METADATA(1));
}

KERNEL sparse_bytes(Operands* next) {
    PRODUCT(next, SPARSE "m16n8k32.row.col.s32.s8.u8.s32", 2, 2, 4, METADATA(1));
    PRODUCT(next, ORDERED "m16n8k64.row.col.satfinite.s32.u8.s8.s32", 4, 4, 4, METADATA(0));
}

KERNEL sparse_nibbles(Operands* next) {
    PRODUCT(next, SPARSE "m16n8k64.row.col.s32.s4.u4.s32", 2, 2, 4, METADATA(1));
    PRODUCT(next, ORDERED "m16n8k128.row.col.s32.u4.s4.s32", 4, 4, 4, METADATA(0));
}

#if __CUDA_ARCH__ >= 890
KERNEL sparse_fp8(Operands* next) {
    PRODUCT(next, SPARSE "m16n8k64.row.col.f32.e4m3.e5m2.f32", 4, 4, 4, METADATA(0));
}
#endif

#if __CUDA_ARCH__ >= 1200
KERNEL sparse_fp6_and_fp4(Operands* next) {
    PRODUCT(next, ORDERED "m16n8k64.row.col.kind::f8f6f4.f32.e2m1.e3m2.f32", 4, 4, 4, METADATA(0));
    PRODUCT(next, ORDERED "m16n8k64.row.col.kind::f8f6f4.f16.e5m2.e4m3.f16", 4, 4, 2, METADATA(0));
}

KERNEL sparse_and_scaled(Operands* next) {
    PRODUCT(next, ORDERED "m16n8k64.row.col.kind::mxf8f6f4.block_scale.f32.e4m3.e2m3.f32.ue8m0",
            4, 4, 4, METADATA(0) SCALES(1, 1, 2, 3));
    PRODUCT(next, ORDERED "m16n8k128.row.col.kind::mxf4.block_scale.f32.e2m1.e2m1.f32.ue8m0",
            4, 4, 4, METADATA(0) SCALES(2, 0, 0, 1));
    PRODUCT(next, ORDERED "m16n8k128.row.col.kind::mxf4nvf4.block_scale.scale_vec::4X"
            ".f32.e2m1.e2m1.f32.ue4m3", 4, 4, 4, METADATA(0) SCALES(0, 1, 0, 2));
}
#endif
