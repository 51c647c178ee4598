// Types of fewer than 16 bits, and the conversions of BF16 and TF32 that Hopper added.
#include "products.cuh"

KERNEL mma_nibbles(Operands* next) {
    PRODUCT(next, DENSE "m8n8k32.row.col.s32.s4.u4.s32", 1, 1, 2);
    PRODUCT(next, DENSE "m16n8k32.row.col.satfinite.s32.u4.s4.s32", 2, 1, 4);
    PRODUCT(next, DENSE "m16n8k64.row.col.s32.s4.s4.s32", 4, 2, 4);
}

KERNEL mma_bits(Operands* next) {
    PRODUCT(next, DENSE "m8n8k128.row.col.s32.b1.b1.s32.and.popc", 1, 1, 2);
    PRODUCT(next, DENSE "m16n8k128.row.col.s32.b1.b1.s32.xor.popc", 2, 1, 4);
    PRODUCT(next, DENSE "m16n8k256.row.col.s32.b1.b1.s32.and.popc", 4, 2, 4);
}

// Conversions, by the width of their result. PAIR packs two, with the first above the second.
#define CVT(result, to, text, ...) \
    [&] { result r; asm(text : to(r) : __VA_ARGS__); return r; }()
#define TO16(how, source) CVT(u16, "=h", "cvt." how " %0, %1;", source)
#define TO32(how, source) CVT(u32, "=r", "cvt." how " %0, %1;", source)
#define TO64(how, source) CVT(u64, "=l", "cvt." how " %0, %1;", source)
#define PAIR(how, a, b) CVT(u16, "=h", "cvt." how ".f32 %0, %1, %2;", "f"(a), "f"(b))

INLINE u32 joined(u16 low, u16 high) {
    return CVT(u32, "=r", "mov.b32 %0, {%1,%2};", "h"(low), "h"(high));
}

#if __CUDA_ARCH__ >= 890
KERNEL to_fp8(u32* out, const float* as, const float* bs, const u32* halves) {
    float a = as[thread_id()], b = bs[thread_id()];
    u32 pair = halves[thread_id()];
    store(out,
          joined(PAIR("rn.satfinite.e4m3x2", a, b), PAIR("rn.satfinite.e5m2x2", a, b)),
          PAIR("rn.satfinite.relu.e4m3x2", a, b),
          joined(TO16("rn.satfinite.e4m3x2.f16x2", "r"(pair)),
                 TO16("rn.satfinite.relu.e5m2x2.f16x2", "r"(pair))));
}

KERNEL from_fp8(u32* out, const u32* codes) {
    u32 four = codes[thread_id()];
    u16 low = four, high = four >> 16;
    store(out, TO32("rn.f16x2.e4m3x2", "h"(low)), TO32("rn.f16x2.e5m2x2", "h"(high)),
          TO32("rn.relu.f16x2.e4m3x2", "h"(high)));
}

KERNEL mma_fp8(Operands* next) {
    PRODUCT(next, DENSE "m16n8k32.row.col.f32.e4m3.e5m2.f32", 4, 2, 4);
    PRODUCT(next, DENSE "m16n8k32.row.col.f16.e5m2.e5m2.f16", 4, 2, 2);
    PRODUCT(next, DENSE "m16n8k16.row.col.f32.e5m2.e4m3.f32", 2, 1, 4);
    PRODUCT(next, DENSE "m16n8k16.row.col.f16.e4m3.e4m3.f16", 2, 1, 2);
}
#endif

#if __CUDA_ARCH__ >= 900
KERNEL to_tf32(u32* out, const float* xs) {
    float x = xs[thread_id()];
    store(out, TO32("rn.tf32.f32", "f"(x)), TO32("rz.tf32.f32", "f"(x)),
          TO32("rn.relu.tf32.f32", "f"(x)));
}

KERNEL directly_to_bfloat(u16* out, const i64* integers, const double* doubles, const u16* halves) {
    i64 n = integers[thread_id()];
    u16 half = halves[thread_id()];
    store(out, TO16("rn.bf16.s16", "h"((u16)n)), TO16("rz.bf16.u32", "r"((u32)n)),
          TO16("rm.bf16.s64", "l"(n)), TO16("rn.bf16.f64", "d"(doubles[thread_id()])),
          TO16("rp.bf16.f16", "h"(half)), TO16("rni.bf16.bf16", "h"(half)));
}

KERNEL directly_from_bfloat(u64* out, const u16* bfloats) {
    u16 x = bfloats[thread_id()];
    store(out, TO16("rni.s16.bf16", "h"(x)), TO32("rzi.u32.bf16", "h"(x)),
          TO64("rmi.s64.bf16", "h"(x)), TO16("rn.f16.bf16", "h"(x)), TO64("f64.bf16", "h"(x)));
}
#endif

#if __CUDA_ARCH__ >= 1200
KERNEL to_fp6_and_fp4(u32* out, const float* as, const float* bs) {
    float a = as[thread_id()], b = bs[thread_id()];
    u32 nibbles = CVT(u32, "=r",
        "{ .reg .b8 x, y; cvt.rn.satfinite.e2m1x2.f32 x, %1, %2;"
        "cvt.rn.satfinite.relu.e2m1x2.f32 y, %2, %1; mov.b32 %0, {x,y,y,x}; }", "f"(a), "f"(b));
    store(out, joined(PAIR("rn.satfinite.e2m3x2", a, b), PAIR("rn.satfinite.e3m2x2", a, b)),
          nibbles);
}

#define FROM_FP4(byte, word) CVT(u32, "=r", \
    "{ .reg .b8 b<4>; mov.b32 {b0,b1,b2,b3}, %1; cvt.rn.f16x2.e2m1x2 %0, b" #byte "; }", "r"(word))

KERNEL from_fp6_and_fp4(u32* out, const u32* codes) {
    u32 four = codes[thread_id()];
    u16 low = four & 0x3f3f, high = four >> 16 & 0x3f3f;
    store(out, TO32("rn.f16x2.e2m3x2", "h"(low)), TO32("rn.f16x2.e3m2x2", "h"(high)),
          FROM_FP4(0, four), FROM_FP4(1, four), FROM_FP4(2, four), FROM_FP4(3, four));
}

KERNEL to_and_from_scales(u32* out, const float* as, const float* bs, const u32* bfloats) {
    float a = as[thread_id()], b = bs[thread_id()];
    u32 pair = bfloats[thread_id()];
    store(out, joined(PAIR("rz.ue8m0x2", a, b), PAIR("rp.satfinite.ue8m0x2", a, b)),
          joined(TO16("rp.ue8m0x2.bf16x2", "r"(pair)),
                 TO16("rz.satfinite.ue8m0x2.bf16x2", "r"(pair))),
          TO32("rn.bf16x2.ue8m0x2", "h"((u16)(thread_id() * 0x301))));
}

KERNEL mma_fp6_and_fp4(Operands* next) {
    PRODUCT(next, DENSE "m16n8k32.row.col.kind::f8f6f4.f32.e3m2.e2m3.f32", 4, 2, 4);
    PRODUCT(next, DENSE "m16n8k32.row.col.kind::f8f6f4.f32.e2m3.e2m1.f32", 4, 2, 4);
}

KERNEL mma_scaled(Operands* next) {
    PRODUCT(next, DENSE "m16n8k32.row.col.kind::mxf8f6f4.block_scale.f32.e2m1.e4m3.f32.ue8m0",
            4, 2, 4, SCALES(3, 1, 1, 2));
    PRODUCT(next, DENSE "m16n8k64.row.col.kind::mxf4.block_scale.f32.e2m1.e2m1.f32.ue8m0",
            4, 2, 4, SCALES(0, 1, 2, 3));
    PRODUCT(next, DENSE "m16n8k64.row.col.kind::mxf4nvf4.block_scale.scale_vec::4X"
            ".f32.e2m1.e2m1.f32.ue4m3", 4, 2, 4, SCALES(0, 0, 0, 0));
}
#endif
