// FP32 and FP64: the operations that IEEE 754 defines exactly, and then the math library.
#include "common.cuh"

#define EACH_MODE(f, ...) \
    f##_rn(__VA_ARGS__), f##_rz(__VA_ARGS__), f##_ru(__VA_ARGS__), f##_rd(__VA_ARGS__)

KERNEL float_arithmetic(float* out, const float* as, const float* bs, const float* cs) {
    float a = as[thread_id()], b = bs[thread_id()], c = cs[thread_id()];
    store(out, EACH_MODE(__fadd, a, b), EACH_MODE(__fmul, a, b), EACH_MODE(__fmaf, a, b, c),
          fabsf(a) - fabsf(c), b * 0.1f, fmaf(-a, 3.0f, -c), __saturatef(b + c), copysignf(a, 1));
}

KERNEL double_arithmetic(double* out, const double* as, const double* bs, const double* cs) {
    double a = as[thread_id()], b = bs[thread_id()], c = cs[thread_id()];
    store(out, EACH_MODE(__dadd, a, b), EACH_MODE(__dmul, a, b), EACH_MODE(__fma, a, b, c),
          fabs(a) - fabs(c), b * 0.1, fma(-a, 3.0, -c));
}

template <class T> INLINE void compare(T* out, const T* as, const T* bs) {
    T a = as[thread_id()], b = bs[thread_id()];
    store(out, a < b, a <= b, a == b, a != b, !(a > b), !(a >= b), a < b || a > b, isnan(a),
          isinf(a), isfinite(b), a > 1 && fabs(b) < 2 ? a : b, fmin(a, b), fmax(a, b));
}

KERNEL float_comparisons(float* out, const float* a, const float* b) { compare(out, a, b); }
KERNEL double_comparisons(double* out, const double* a, const double* b) { compare(out, a, b); }

KERNEL float_division(float* out, const float* as, const float* bs) {
    float a = as[thread_id()], b = bs[thread_id()];
    store(out, a / b, 1 / b, sqrtf(a), __fdiv_rz(a, b), __fdiv_ru(a, b), __frcp_rd(b));
}

KERNEL double_division(double* out, const double* as, const double* bs) {
    double a = as[thread_id()], b = bs[thread_id()];
    store(out, a / b, 1 / b, sqrt(a), __ddiv_rz(a, b), __ddiv_ru(a, b), __drcp_rd(b));
}

KERNEL round_to_integral(double* out, const float* as, const double* bs) {
    float a = as[thread_id()];
    double b = bs[thread_id()];
    store(out, rintf(a), truncf(a), ceilf(a), floorf(a), roundf(a), rint(b), trunc(b), ceil(b),
          floor(b), round(b));
}

KERNEL double_to_float(float* out, const double* xs) {
    store(out, EACH_MODE(__double2float, xs[thread_id()]));
}

KERNEL float_to_integer(u64* out, const float* xs) {
    float x = xs[thread_id()];
    store(out, EACH_MODE(__float2int, x), EACH_MODE(__float2uint, x), EACH_MODE(__float2ll, x),
          EACH_MODE(__float2ull, x));
}

KERNEL double_to_integer(u64* out, const double* xs) {
    double x = xs[thread_id()];
    store(out, EACH_MODE(__double2int, x), EACH_MODE(__double2uint, x), EACH_MODE(__double2ll, x),
          EACH_MODE(__double2ull, x));
}

KERNEL integer_to_float(float* out, const u64* xs) {
    u64 x = xs[thread_id()];
    store(out, EACH_MODE(__int2float, x), EACH_MODE(__uint2float, x), EACH_MODE(__ll2float, x),
          EACH_MODE(__ull2float, x), (i8)x, (u8)(x >> 8), (i16)(x >> 16), (u16)x);
}

KERNEL integer_to_double(double* out, const u64* xs) {
    u64 x = xs[thread_id()];
    store(out, EACH_MODE(__ll2double, x), EACH_MODE(__ull2double, x), (int)x, (u32)x, (i16)x,
          (u8)x);
}

KERNEL float_decomposition(float* out, const float* as, const float* bs, const int* shifts) {
    float a = as[thread_id()], b = bs[thread_id()];
    int exponent;
    float fraction = frexpf(a, &exponent);
    store(out, fraction, isfinite(a) ? exponent : 0, ldexpf(a, shifts[thread_id()]), fmodf(a, b));
}

KERNEL float_exponentials(float* out, const float* as, const float* bs) {
    float a = as[thread_id()], b = bs[thread_id()];
    store(out, expf(a), exp2f(a), expm1f(a), logf(b), log2f(b), log1pf(b), powf(b, a));
}

KERNEL float_trigonometry(float* out, const float* xs) {
    float x = xs[thread_id()];
    store(out, sinf(x), cosf(x), atanf(x));
}

KERNEL float_special_functions(float* out, const float* xs) {
    float x = xs[thread_id()];
    store(out, tanhf(x), erff(x), rsqrtf(x), cbrtf(x));
}

KERNEL fast_intrinsics(float* out, const float* as, const float* bs) {
    float a = as[thread_id()], b = bs[thread_id()];
    store(out, __sinf(a), __cosf(a), __expf(a), __log2f(b), __fdividef(a, b));
}

KERNEL double_library(double* out, const double* as, const double* bs) {
    double a = as[thread_id()], b = bs[thread_id()];
    store(out, exp(a), log(b), sin(a), rsqrt(b));
}
