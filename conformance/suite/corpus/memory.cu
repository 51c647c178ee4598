// Every address space, at every width.
#include "common.cuh"

// The same bytes read as each type, at an index that the compiler cannot know.
INLINE void read_each_width(i64* out, const void* p, int at) {
    uint4 quad = ((const uint4*)p)[at / 16];
    store(out, ((const i8*)p)[at], ((const u8*)p)[at ^ 1], ((const i16*)p)[at / 2],
          ((const u16*)p)[at / 2 ^ 1], ((const int*)p)[at / 4], ((const u32*)p)[at / 4 ^ 1],
          ((const i64*)p)[at / 8], quad.x ^ quad.y ^ quad.z ^ quad.w);
}

// An array of each width, so that nothing is written as one type and read as another.
template <int N> struct Arrays {
    uint4 quads[N];
    i64 longs[N];
    int ints[N];
    i16 shorts[N];
    u16 ushorts[N];
    i8 chars[N];
    u8 uchars[N];

    INLINE void set(int at, i64 x) {
        u32 low = x;
        quads[at] = {low, low + 1, low + 2, low + 3};
        longs[at] = x, ints[at] = x >> 4, shorts[at] = x >> 8, ushorts[at] = x >> 12;
        chars[at] = x >> 16, uchars[at] = x >> 20;
    }

    INLINE void report(i64* out, int at) const {
        uint4 q = quads[at];
        store(out, q.x, q.y, q.z, q.w, longs[at], ints[at], shorts[at], ushorts[at], chars[at],
              uchars[at]);
    }
};

KERNEL global_loads(i64* out, const u8* bytes, const int* at) {
    read_each_width(out, bytes, at[thread_id()]);
}

KERNEL read_only_loads(i64* __restrict__ out, const u8* __restrict__ bytes, const int* at) {
    read_each_width(out, bytes, at[thread_id()]);
}

KERNEL global_widths(i64* out, Arrays<64>* arrays, const i64* xs, const int* at) {
    arrays->set(threadIdx.x, xs[threadIdx.x]);
    __syncthreads();
    arrays->report(out, at[threadIdx.x]);
}

KERNEL shared_widths(i64* out, const i64* xs, const int* at) {
    __shared__ Arrays<64> arrays;
    arrays.set(threadIdx.x, xs[threadIdx.x]);
    __syncthreads();
    arrays.report(out, at[threadIdx.x]);
}

KERNEL local_widths(i64* out, const i64* xs, const int* at) {
    Arrays<8> arrays;
    for (int k = 0; k < 8; k++) arrays.set((k + threadIdx.x) % 8, xs[threadIdx.x] ^ xs[k]);
    arrays.report(out, at[threadIdx.x]);
}

__constant__ i8 CHARS[4] = {-128, -1, 0, 127};
__constant__ u8 UCHARS[4] = {255, 128, 1, 0};
__constant__ i16 SHORTS[4] = {-32768, -2, 3, 32767};
__constant__ u16 USHORTS[4] = {65535, 32768, 5, 0};
__constant__ int INTS[4] = {-2000000000, -3, 7, 2000000000};
__constant__ i64 LONGS[4] = {-(1ll << 62), -4, 1ll << 32, 9};
__constant__ int4 QUADS[2] = {{1, 2, 3, 4}, {-5, -6, -7, -8}};

KERNEL constant_widths(i64* out, const int* ats, int uniform) {
    int at = ats[thread_id()];
    int4 q = QUADS[at / 2];
    store(out, CHARS[at], UCHARS[at], SHORTS[at], USHORTS[at], INTS[at], LONGS[at],
          q.x + 10 * q.y + 100 * q.z + 1000 * q.w, SHORTS[uniform], LONGS[uniform]);
}

KERNEL small_parameters(i64* out, i8 a, u8 b, i16 c, bool flag, u16 d, i64 e, float f, double g) {
    int i = thread_id();
    store(out, a * i, b + i, c - i, flag ? i : -i, d ^ i, e + i, f * i, g * i);
}

struct Polynomial {
    i8 shift;
    i16 offset;
    int coefficients[5];
    double scale;
};

KERNEL struct_parameter(double* out, Polynomial p) {
    int x = thread_id() + p.shift, sum = 0;
    for (int k = 0; k < 5; k++) sum = sum * x + p.coefficients[k];
    store(out, (sum + p.offset) * p.scale, p.coefficients[thread_id() % 5]);
}

__device__ __noinline__ int swap_in(int* cell, i16* narrow, i64* wide, int value) {
    int old = *cell;
    *cell = value, *narrow -= value, *wide += old;
    return old;
}

// Odd threads work in shared memory and even ones in global memory, through the same code.
KERNEL generic_pointers(i64* out, int* ints, i16* shorts, i64* longs) {
    __shared__ int shared_ints[64];
    __shared__ i16 shared_shorts[64];
    __shared__ i64 shared_longs[64];
    int i = threadIdx.x;
    shared_ints[i] = -i, shared_shorts[i] = i, shared_longs[i] = (i64)i << 32;
    int* cell = (i & 1 ? shared_ints : ints) + i;
    int old = swap_in(cell, (i & 1 ? shared_shorts : shorts) + i,
                      (i & 1 ? shared_longs : longs) + i, 100 + i);
    atomicAdd(cell, 1000);
    store(out, old, shared_ints[i], shared_shorts[i], shared_longs[i], __isShared(cell));
}

__device__ u8 BASE64[65] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

KERNEL base64(uchar4* out, const u8* in, int groups) {
    for (int i = thread_id(); i < groups; i += thread_count()) {
        u32 bits = in[3 * i] << 16 | in[3 * i + 1] << 8 | in[3 * i + 2];
        out[i] = {BASE64[bits >> 18], BASE64[bits >> 12 & 63], BASE64[bits >> 6 & 63],
                  BASE64[bits & 63]};
    }
}

KERNEL cache_hints(int* out, const int* in, volatile int* scratch) {
    __shared__ volatile int ring[64];
    int i = threadIdx.x;
    ring[i] = __ldg(in + i) + __ldcg(in + 64 + i);
    scratch[i] = __ldcs(in + 128 + i) + __ldcv(in + 192 + i);
    __syncthreads();
    __stcg(out + i, ring[63 - i]);
    __stcs(out + 64 + i, scratch[63 - i]);
    __stwt(out + 128 + i, __ldlu(in + 256 + i));
}

extern __shared__ __align__(16) int dynamic[];

KERNEL dynamic_reverse(int* data, int n) {
    int* row = data + blockIdx.x * n;
    for (int i = threadIdx.x; i < n; i += blockDim.x) dynamic[i] = row[i];
    __syncthreads();
    for (int i = threadIdx.x; i < n; i += blockDim.x) row[i] = dynamic[n - 1 - i];
}

KERNEL dynamic_beside_static(int* out, const int* in) {
    __shared__ i16 fixed[37];
    int i = threadIdx.x;
    if (i < 37) fixed[i] = 3 * i;
    dynamic[i] = in[i];
    __syncthreads();
    out[i] = dynamic[(i + 1) % blockDim.x] + fixed[i % 37];
}

KERNEL coordinates(int* out) {
    int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    int lane;
    asm("mov.u32 %0, %%laneid;" : "=r"(lane));
    int* record = out + 7 * (block * blockDim.x * blockDim.y * blockDim.z + thread);
    record[0] = blockIdx.z, record[1] = blockIdx.y, record[2] = blockIdx.x;
    record[3] = threadIdx.z, record[4] = threadIdx.y, record[5] = threadIdx.x, record[6] = lane;
}
