// FP16 and BF16, held as bits. PTX names each operation exactly; libraries.cu has the C++ types.
#include "common.cuh"

// The "h" and "r" in the operands are PTX's constraints for 16-bit and 32-bit registers.
#define PTX(Result, text, constraint, ...) \
    [&] { Result r; asm(text : "=" constraint(r) : __VA_ARGS__); return r; }()
#define ONE1(op, a) PTX(u16, op " %0, %1;", "h", "h"(a))
#define ONE2(op, a, b) PTX(u16, op " %0, %1, %2;", "h", "h"(a), "h"(b))
#define ONE3(op, a, b, c) PTX(u16, op " %0, %1, %2, %3;", "h", "h"(a), "h"(b), "h"(c))
#define PAIR1(op, a) PTX(u32, op " %0, %1;", "r", "r"(a))
#define PAIR2(op, a, b) PTX(u32, op " %0, %1, %2;", "r", "r"(a), "r"(b))
#define PAIR3(op, a, b, c) PTX(u32, op " %0, %1, %2, %3;", "r", "r"(a), "r"(b), "r"(c))
#define NARROW(op, x) PTX(u16, op " %0, %1;", "h", "f"(x))
#define NARROW_PAIR(op, low, high) PTX(u32, op " %0, %1, %2;", "r", "f"(high), "f"(low))
#define TEST(op, a, b) \
    PTX(u32, "{.reg .pred p; setp." op ".f16 p, %1, %2; selp.u32 %0, 1, 0, p;}", "r", "h"(a), \
        "h"(b))

INLINE float widen(u16 h) { return PTX(float, "cvt.f32.f16 %0, %1;", "f", "h"(h)); }

KERNEL half_arithmetic(u16* out, const u16* as, const u16* bs, const u16* cs) {
    u16 a = as[thread_id()], b = bs[thread_id()], c = cs[thread_id()];
    store(out, ONE2("add.rn.f16", a, b), ONE2("sub.rn.f16", a, c), ONE2("mul.rn.f16", a, b),
          ONE3("fma.rn.f16", a, b, c), ONE1("neg.f16", a), ONE1("abs.f16", b),
          ONE2("min.f16", a, b), ONE2("max.NaN.f16", a, b), ONE2("add.rn.sat.f16", b, c),
          ONE3("fma.rn.relu.f16", a, b, c));
}

KERNEL half2_arithmetic(u32* out, const u32* as, const u32* bs, const u32* cs) {
    u32 a = as[thread_id()], b = bs[thread_id()], c = cs[thread_id()];
    store(out, PAIR2("add.rn.f16x2", a, b), PAIR2("sub.rn.f16x2", a, c),
          PAIR2("mul.rn.f16x2", a, b), PAIR3("fma.rn.f16x2", a, b, c), PAIR1("neg.f16x2", a),
          PAIR1("abs.f16x2", b), PAIR2("min.f16x2", a, b), PAIR2("max.NaN.f16x2", a, b),
          PAIR2("add.rn.sat.f16x2", b, c), PAIR3("fma.rn.relu.f16x2", a, b, c));
}

KERNEL half_comparisons(u32* out, const u32* as, const u32* bs) {
    u32 a = as[thread_id()], b = bs[thread_id()];
    u16 x = a, y = b >> 16;
    store(out, TEST("lt", x, y), TEST("eq", x, y), TEST("geu", x, y), TEST("nan", x, y),
          PAIR2("set.gt.f16x2.f16x2", a, b), PAIR2("set.neu.u32.f16x2", a, b));
}

KERNEL bfloat_arithmetic(u16* out, const u16* as, const u16* bs, const u16* cs) {
    u16 a = as[thread_id()], b = bs[thread_id()], c = cs[thread_id()];
    const u16 one = 0x3f80, minus_zero = 0x8000;  // SM86 adds and multiplies BF16 only by fma.
    store(out, ONE3("fma.rn.bf16", a, b, c), ONE3("fma.rn.bf16", a, one, b),
          ONE3("fma.rn.bf16", a, b, minus_zero), ONE1("neg.bf16", a), ONE1("abs.bf16", b),
          ONE2("min.bf16", a, b), ONE2("max.bf16", a, b));
}

KERNEL bfloat2_arithmetic(u32* out, const u32* as, const u32* bs, const u32* cs) {
    u32 a = as[thread_id()], b = bs[thread_id()], c = cs[thread_id()];
    store(out, PAIR3("fma.rn.bf16x2", a, b, c), PAIR3("fma.rn.bf16x2", a, 0x3f803f80, b),
          PAIR3("fma.rn.bf16x2", a, b, 0x80008000), PAIR1("neg.bf16x2", a), PAIR1("abs.bf16x2", b),
          PAIR2("min.bf16x2", a, b), PAIR2("max.bf16x2", a, b));
}

KERNEL to_half(u16* out, const float* xs, const double* ys, const int* ns) {
    float x = xs[thread_id()];
    double y = ys[thread_id()];
    int n = ns[thread_id()];
    u32 pair = NARROW_PAIR("cvt.rn.f16x2.f32", x, -x);
    store(out, NARROW("cvt.rn.f16.f32", x), NARROW("cvt.rz.f16.f32", x),
          NARROW("cvt.rp.f16.f32", x), NARROW("cvt.rm.f16.f32", x), pair, pair >> 16,
          PTX(u16, "cvt.rn.f16.f64 %0, %1;", "h", "d"(y)),
          PTX(u16, "cvt.rn.f16.s32 %0, %1;", "h", "r"(n)),
          PTX(u16, "cvt.rz.f16.u32 %0, %1;", "h", "r"(n)), ONE1("cvt.rn.f16.s16", (i16)n));
}

KERNEL from_half(double* out, const u16* hs) {
    u16 h = hs[thread_id()];
    store(out, widen(h), PTX(double, "cvt.f64.f16 %0, %1;", "d", "h"(h)),
          widen(ONE1("cvt.rni.f16.f16", h)), widen(ONE1("cvt.rmi.f16.f16", h)),
          PTX(int, "cvt.rni.s32.f16 %0, %1;", "r", "h"(h)),
          PTX(u32, "cvt.rpi.u32.f16 %0, %1;", "r", "h"(h)), (i16)ONE1("cvt.rzi.s16.f16", h));
}

KERNEL to_bfloat(u16* out, const float* xs) {
    float x = xs[thread_id()];
    u32 pair = NARROW_PAIR("cvt.rn.bf16x2.f32", x, -x);
    store(out, NARROW("cvt.rn.bf16.f32", x), NARROW("cvt.rz.bf16.f32", x), pair, pair >> 16);
}

// Four-bit weights, eight to a word, become (q - 8) * scale. As FP16, 0x6400 | q is 1024 + q.
KERNEL dequantise_int4(uint4* out, const u32* packed, const u16* scales) {
    u32 word = packed[thread_id()], scale = scales[thread_id() / 4] * 0x10001u, pairs[4];
    for (int k = 0; k < 4; k++) {
        u32 biased = (word >> 4 * k & 0x000f000f) | 0x64006400;
        u32 centred = PAIR2("sub.rn.f16x2", biased, 0x64086408);
        pairs[k] = PAIR2("mul.rn.f16x2", centred, scale);
    }
    out[thread_id()] = {pairs[0], pairs[1], pairs[2], pairs[3]};
}

KERNEL half_matrix_vector(u16* out, const u32* matrix, const u32* vector, int pairs) {
    int row = thread_id() / 32;
    float sum = 0;
    for (int k = lane_id(); k < pairs; k += 32) {
        u32 a = matrix[row * pairs + k], x = vector[k];
        sum += widen(a) * widen(x) + widen(a >> 16) * widen(x >> 16);
    }
    sum = warp_sum(sum);
    if (lane_id() == 0) out[row] = NARROW("cvt.rn.f16.f32", sum);
}
