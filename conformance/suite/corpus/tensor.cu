// Tensor cores and asynchronous copies. A is row-major, and B is given as its transpose.
// All of it is spelled as PTX; libraries.cu has the C++ interface.
#include "common.cuh"

#define X2(c, r) c(r[0]), c(r[1])
#define X4(c, r) X2(c, r), c(r[2]), c(r[3])
#define X8(c, r) X4(c, r), c(r[4]), c(r[5]), c(r[6]), c(r[7])
#define FIRST2 "{%0,%1}"
#define FIRST4 "{%0,%1,%2,%3}"
#define FIRST8 "{%0,%1,%2,%3,%4,%5,%6,%7}"
#define AFTER2 "[%2], %3;"
#define AFTER4 "[%4], %5;"
#define AFTER8 "[%8], %9;"
#define LOAD(n, what, fragment, p, stride) \
    asm volatile("wmma.load." what " " FIRST##n ", " AFTER##n \
                 : X##n("=r", fragment) : "l"(p), "r"(stride) : "memory")
#define STORE8(what, fragment, p) \
    asm volatile("wmma.store.d.sync.aligned.row." what " [%8], " FIRST8 ", 16;" \
                 :: X8("r", fragment), "l"(p) : "memory")

KERNEL wmma_half(float* c, const u16* a, const u16* bt, int depth) {
    u32 x[8], y[8], sum[8];
    LOAD(8, "c.sync.aligned.row.m16n16k16.f32", sum, c, 16);
    for (int k = 0; k < depth; k += 16) {
        LOAD(8, "a.sync.aligned.row.m16n16k16.f16", x, a + k, depth);
        LOAD(8, "b.sync.aligned.col.m16n16k16.f16", y, bt + k, depth);
        asm volatile("wmma.mma.sync.aligned.row.col.m16n16k16.f32.f32 " FIRST8
                     ", {%8,%9,%10,%11,%12,%13,%14,%15}, {%16,%17,%18,%19,%20,%21,%22,%23}, " FIRST8
                     ";" : X8("+r", sum) : X8("r", x), X8("r", y));
    }
    STORE8("m16n16k16.f32", sum, c);
}

// Here B is row-major and both come through shared memory, so the loads have to transpose.
KERNEL wmma_half_accumulator(u16* c, const u16* a, const u16* b) {
    __shared__ __align__(32) u16 tiles[2][256];
    for (int i = threadIdx.x; i < 256; i += 32) tiles[0][i] = a[i], tiles[1][i] = b[i];
    __syncthreads();
    u32 x[8], y[8], sum[4];
    LOAD(4, "c.sync.aligned.row.m16n16k16.f16", sum, c, 16);
    LOAD(8, "a.sync.aligned.row.m16n16k16.f16", x, tiles[0], 16);
    LOAD(8, "b.sync.aligned.row.m16n16k16.f16", y, tiles[1], 16);
    asm volatile("wmma.mma.sync.aligned.row.row.m16n16k16.f16.f16 " FIRST4
                 ", {%4,%5,%6,%7,%8,%9,%10,%11}, {%12,%13,%14,%15,%16,%17,%18,%19}, " FIRST4 ";"
                 : X4("+r", sum) : X8("r", x), X8("r", y));
    asm volatile("wmma.store.d.sync.aligned.row.m16n16k16.f16 [%4], " FIRST4 ", 16;"
                 :: X4("r", sum), "l"(c) : "memory");
}

KERNEL wmma_bfloat(float* c, const u16* a, const u16* bt) {
    u32 x[4], y[4], sum[8];
    LOAD(8, "c.sync.aligned.row.m16n16k16.f32", sum, c, 16);
    LOAD(4, "a.sync.aligned.row.m16n16k16.bf16", x, a, 16);
    LOAD(4, "b.sync.aligned.col.m16n16k16.bf16", y, bt, 16);
    asm volatile("wmma.mma.sync.aligned.row.col.m16n16k16.f32.bf16.bf16.f32 " FIRST8
                 ", {%8,%9,%10,%11}, {%12,%13,%14,%15}, " FIRST8 ";"
                 : X8("+r", sum) : X4("r", x), X4("r", y));
    STORE8("m16n16k16.f32", sum, c);
}

KERNEL wmma_tf32(float* c, const float* a, const float* bt) {
    u32 x[4], y[4], sum[8];
    LOAD(8, "c.sync.aligned.row.m16n16k8.f32", sum, c, 16);
    LOAD(4, "a.sync.aligned.row.m16n16k8.tf32", x, a, 8);
    LOAD(4, "b.sync.aligned.col.m16n16k8.tf32", y, bt, 8);
    for (int i = 0; i < 4; i++) {
        asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(x[i]) : "f"(__uint_as_float(x[i])));
        asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(y[i]) : "f"(__uint_as_float(y[i])));
    }
    asm volatile("wmma.mma.sync.aligned.row.col.m16n16k8.f32.tf32.tf32.f32 " FIRST8
                 ", {%8,%9,%10,%11}, {%12,%13,%14,%15}, " FIRST8 ";"
                 : X8("+r", sum) : X4("r", x), X4("r", y));
    STORE8("m16n16k8.f32", sum, c);
}

KERNEL wmma_int8(int* c, const i8* a, const i8* bt) {
    u32 x[2], y[2], sum[8];
    LOAD(8, "c.sync.aligned.row.m16n16k16.s32", sum, c, 16);
    LOAD(2, "a.sync.aligned.row.m16n16k16.s8", x, a, 16);
    LOAD(2, "b.sync.aligned.col.m16n16k16.s8", y, bt, 16);
    asm volatile("wmma.mma.sync.aligned.row.col.m16n16k16.s32.s8.s8.s32 " FIRST8
                 ", {%8,%9}, {%10,%11}, " FIRST8 ";" : X8("+r", sum) : X2("r", x), X2("r", y));
    STORE8("m16n16k16.s32", sum, c);
}

// The fragments of a 16 by 8 product whose operands have rows of eight words, as PTX lays them out.
struct Fragments {
    u32 a[4], b[2], c[4];

    INLINE Fragments(const u32* cs, const u32* as, const u32* bts) {
        int word = lane_id() / 4 * 8 + lane_id() % 4;
        for (int i = 0; i < 4; i++) a[i] = as[word + i % 2 * 64 + i / 2 * 4], c[i] = cs[cell(i)];
        for (int i = 0; i < 2; i++) b[i] = bts[word + i * 4];
    }

    INLINE void save(u32* cs) const {
        for (int i = 0; i < 4; i++) cs[cell(i)] = c[i];
    }

    static INLINE int cell(int i) { return 2 * lane_id() + i % 2 + i / 2 * 64; }
};

#define MMA(what, a, b, c) \
    asm volatile("mma.sync.aligned." what " " FIRST4 ", {%4,%5,%6,%7}, {%8,%9}, " FIRST4 ";" \
                 : X4("+r", c) : X4("r", a), X2("r", b))

KERNEL mma_m16n8k16(u32* c, const u32* a, const u32* bt) {
    Fragments f(c, a, bt);
    MMA("m16n8k16.row.col.f32.f16.f16.f32", f.a, f.b, f.c);
    f.save(c);
}

KERNEL mma_m16n8k8(u32* c, const u32* a, const u32* bt) {
    Fragments f(c, a, bt);
    for (int k = 0; k < 2; k++)
        asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 " FIRST4
                     ", {%4,%5}, {%6}, " FIRST4 ";"
                     : X4("+r", f.c) : "r"(f.a[2 * k]), "r"(f.a[2 * k + 1]), "r"(f.b[k]));
    f.save(c);
}

KERNEL mma_int8(u32* c, const u32* a, const u32* bt) {
    Fragments f(c, a, bt);
    MMA("m16n8k32.row.col.s32.s8.u8.s32", f.a, f.b, f.c);
    f.save(c);
}

KERNEL mma_int8_saturating(int2* c, const u32* a, const u32* bt) {
    int2 sum = c[lane_id()];
    asm volatile("mma.sync.aligned.m8n8k16.row.col.satfinite.s32.s8.s8.s32"
                 " {%0,%1}, {%2}, {%3}, {%0,%1};"
                 : "+r"(sum.x), "+r"(sum.y) : "r"(a[lane_id()]), "r"(bt[lane_id()]));
    c[lane_id()] = sum;
}

KERNEL mma_double(double2* c, const double* a, const double* bt) {
    double2 sum = c[lane_id()];
    asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
                 : "+d"(sum.x), "+d"(sum.y) : "d"(a[lane_id()]), "d"(bt[lane_id()]));
    c[lane_id()] = sum;
}

// The signs go into the instruction, and each result is rounded in its own direction.
KERNEL mma_double_rounded(double2* out, const double2* c, const double* as, const double* bts) {
    double a = -as[lane_id()], b = fabs(bts[lane_id()]);
    double2 sum = c[lane_id()], down, up;
    asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64.rm {%0,%1}, {%2}, {%3}, {%4,%5};"
                 : "=d"(down.x), "=d"(down.y) : "d"(a), "d"(b), "d"(-sum.x), "d"(-sum.y));
    asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64.rp {%0,%1}, {%2}, {%3}, {%4,%5};"
                 : "=d"(up.x), "=d"(up.y) : "d"(a), "d"(b), "d"(sum.x), "d"(sum.y));
    store(out, down, up);
}

#if __CUDA_ARCH__ >= 900
// Three products, over the first 4, 8 and 16 columns of one A and one transposed B.
KERNEL mma_double_shapes(double* c, const double* as, const double* bts) {
    double a[8], b[4], sum[4];
    int first = lane_id() / 4 * 16 + lane_id() % 4;
    for (int i = 0; i < 8; i++) a[i] = as[first + i % 2 * 128 + i / 2 * 4];
    for (int i = 0; i < 4; i++) b[i] = bts[first + i * 4], sum[i] = c[Fragments::cell(i)];
    asm volatile("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 " FIRST4 ", {%4,%5}, {%6}, "
                 FIRST4 ";" : X4("+d", sum) : X2("d", a), "d"(b[0]));
    asm volatile("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 " FIRST4
                 ", {%4,%5,%6,%7}, {%8,%9}, " FIRST4 ";" : X4("+d", sum) : X4("d", a), X2("d", b));
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f64.f64.f64.f64 " FIRST4
                 ", {%4,%5,%6,%7,%8,%9,%10,%11}, {%12,%13,%14,%15}, " FIRST4 ";"
                 : X4("+d", sum) : X8("d", a), X4("d", b));
    for (int i = 0; i < 4; i++) c[Fragments::cell(i)] = sum[i];
}
#endif

KERNEL move_matrix(u32* out, const u32* in) {
    asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %1;"
                 : "=r"(out[lane_id()]) : "r"(in[lane_id()]));
}

#define LDMATRIX(n, how, fragment, p) \
    asm volatile("ldmatrix.sync.aligned.m8n8.x" #n how ".shared.b16 " FIRST##n ", [%" #n "];" \
                 : X##n("=r", fragment) : "r"(shared_address(p)) : "memory")

KERNEL load_matrices(u32* out, const uint4* in) {
    __shared__ uint4 rows[32];
    rows[lane_id()] = in[lane_id()];
    __syncwarp();
    const uint4* row = rows + 31 - lane_id();
    u32 plain[4], turned[4], two[2], one;
    LDMATRIX(4, "", plain, row);
    LDMATRIX(4, ".trans", turned, row);
    LDMATRIX(2, ".trans", two, row);
    asm volatile("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%0}, [%1];"
                 : "=r"(one) : "r"(shared_address(row)) : "memory");
    store(out, plain[0], plain[1], plain[2], plain[3], turned[0], turned[1], turned[2], turned[3],
          two[0], two[1], one);
}

template <class T> INLINE void copy_async(T* to, const T* from) {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2;"
                 :: "r"(shared_address(to)), "l"(__cvta_generic_to_global(from)), "n"(sizeof(T))
                 : "memory");
}

INLINE void copy_async(uint4* to, const uint4* from, int bytes) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                 :: "r"(shared_address(to)), "l"(__cvta_generic_to_global(from)), "r"(bytes)
                 : "memory");
}

INLINE void commit() { asm volatile("cp.async.commit_group;" ::: "memory"); }

template <int N> INLINE void wait() {
    asm volatile("cp.async.wait_group %0;" :: "n"(N) : "memory");
}

KERNEL async_widths(u32* out, const u32* in) {
    __shared__ u32 ones[64];
    __shared__ uint2 twos[64];
    __shared__ uint4 fours[64];
    int i = threadIdx.x, j = 63 - i;
    copy_async(ones + i, in + i);
    copy_async(twos + i, (const uint2*)in + i);
    copy_async(fours + i, (const uint4*)in + i);
    asm volatile("cp.async.wait_all;" ::: "memory");
    __syncthreads();
    store(out, ones[j], twos[j].x, twos[j].y, fours[j].x, fours[j].y, fours[j].z, fours[j].w);
}

KERNEL async_zero_fill(uint4* out, const uint4* in, const int* sizes) {
    __shared__ uint4 tile[32];
    int i = threadIdx.x;
    tile[i] = {1, 2, 3, 4};
    __syncthreads();
    copy_async(tile + i, in + i, sizes[i]);
    commit();
    wait<0>();
    __syncthreads();
    out[i] = tile[i ^ 1];
}

// One warp multiplies 16 by 16 tiles of FP16, with two more steps always in flight.
KERNEL pipelined_product(u32* c, const uint4* a, const uint4* b, int steps) {
    constexpr int STAGES = 3;
    __shared__ uint4 as[STAGES][32], bs[STAGES][32];
    int lane = lane_id(), row = lane % 16, half = lane / 16;
    auto fetch = [&](int step) {
        if (step < steps) {
            copy_async(&as[step % STAGES][lane], a + (row * steps + step) * 2 + half, 16);
            copy_async(&bs[step % STAGES][lane], b + (step * 16 + row) * 2 + half, 16);
        }
        commit();
    };
    u32 left[4] = {}, right[4] = {};
    fetch(0), fetch(1);
    for (int step = 0; step < steps; step++) {
        wait<1>();
        __syncthreads();
        fetch(step + 2);
        u32 x[4], y[4];
        LDMATRIX(4, "", x, &as[step % STAGES][lane]);
        LDMATRIX(4, ".trans", y, &bs[step % STAGES][lane]);
        MMA("m16n8k16.row.col.f32.f16.f16.f32", x, y, left);
        MMA("m16n8k16.row.col.f32.f16.f16.f32", x, (y + 2), right);
    }
    for (int i = 0; i < 4; i++) {
        int cell = (lane / 4 + i / 2 * 8) * 16 + lane % 4 * 2 + i % 2;
        c[cell] = left[i], c[cell + 8] = right[i];
    }
}
