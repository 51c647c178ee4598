// Wide accesses and atomics, and the fragments of matrices in shared memory.
#include "common.cuh"

#define FOUR(kind, v) kind((v)[0]), kind((v)[1]), kind((v)[2]), kind((v)[3])

#if __CUDA_ARCH__ >= 900

KERNEL float_vector_atomics(float* sums, float4* own, const float4* xs) {
    float4 x = xs[thread_id()];
    asm volatile("red.global.add.v4.f32 [%0], {%1, %2, %3, %4};" ::"l"(sums), "f"(x.x), "f"(x.y), "f"(x.z), "f"(x.w) : "memory");
    asm volatile("red.global.add.v2.f32 [%0], {%1, %2};" ::"l"(sums + 4), "f"(x.w), "f"(x.x) : "memory");
    float4 found = atomicAdd(own + thread_id(), x);
    own[thread_count() + thread_id()] = found;
}

// Each row of `totals` is eight halves.
KERNEL half_vector_atomics(u32 (*totals)[4], u32 (*found)[2], const u32 (*halves)[4], const u32 (*bfloats)[4]) {
    const u32 *h = halves[thread_id()], *b = bfloats[thread_id()];
#define EIGHT(operation, row, v) \
    asm volatile("red.global." operation " [%0], {%1, %2, %3, %4};" ::"l"(totals[row]), FOUR("r", v) : "memory")
    EIGHT("add.noftz.v4.f16x2", 0, h);
    EIGHT("min.noftz.v4.f16x2", 1, h);
    EIGHT("add.noftz.v4.bf16x2", 2, b);
    EIGHT("max.noftz.v4.bf16x2", 3, b);
    u32* own = found[thread_id()];
    u32 low, high;
    asm volatile("atom.max.noftz.v2.f16x2 {%0, %1}, [%2], {%3, %4};" : "=r"(low), "=r"(high) : "l"(own), "r"(h[0]), "r"(h[1]) : "memory");
    found[thread_count() + thread_id()][0] = low;
    found[thread_count() + thread_id()][1] = high;
}

struct alignas(16) Quad { u64 low, high; };

// Rows of `cells`: swapped if equal, exchanged, and then what was found, also in shared memory.
KERNEL wide_swaps(Quad (*cells)[32], const Quad* expected, const Quad* fresh) {
    __shared__ Quad near[32];
    int t = threadIdx.x;
    near[t] = cells[0][t];
    cells[2][t] = atomicCAS(&cells[0][t], expected[t], fresh[t]);
    cells[3][t] = atomicExch(&cells[1][t], fresh[t]);
    atomicCAS(&near[t], expected[t], fresh[t]);
    cells[4][t] = atomicExch(&near[t], expected[t]);
    cells[5][t] = near[t];
}

// Four matrices as they are, two transposed, and one more as it is.
KERNEL store_matrices(u16* out, const u32 (*fragments)[4]) {
    __shared__ alignas(16) u16 rows[56][8];
    const u32* f = fragments[lane_id()];
    asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(shared_address(rows[lane_id()])), FOUR("r", f) : "memory");
    asm volatile("stmatrix.sync.aligned.m8n8.x2.trans.shared.b16 [%0], {%1, %2};" ::"r"(shared_address(rows[32 + lane_id() % 16])), "r"(f[1]), "r"(f[2]) : "memory");
    asm volatile("stmatrix.sync.aligned.m8n8.x1.shared.b16 [%0], {%1};" ::"r"(shared_address(rows[48 + lane_id()])), "r"(f[3]) : "memory");
    __syncwarp();
    for (int at = lane_id(); at < 56 * 8; at += 32) out[at] = rows[at / 8][at % 8];
}

#endif
#if __CUDA_ARCH__ >= 1000

// The first half of `out` gets each row backwards, and the second some of its words.
KERNEL eight_words(u32 (*out)[8], const u32 (*xs)[8]) {
    u32 v[8], a, b, c, d;
    const u32* row = xs[thread_id()];
    asm volatile("ld.global.v8.b32 {%0, %1, %2, %3, %4, %5, %6, %7}, [%8];" : FOUR("=r", v), FOUR("=r", v + 4) : "l"(row));
    asm volatile("st.global.v8.b32 [%0], {%8, %7, %6, %5, %4, %3, %2, %1};" ::"l"(out[thread_id()]), FOUR("r", v), FOUR("r", v + 4) : "memory");
    asm volatile("ld.global.nc.v8.b32 {_, %0, _, _, %1, _, %2, %3}, [%4];" : "=r"(a), "=r"(b), "=r"(c), "=r"(d) : "l"(row));
    asm volatile("st.global.v8.b32 [%0], {%1, _, %2, %3, _, %4, _, _};" ::"l"(out[thread_count() + thread_id()]), "r"(a), "r"(b), "r"(c), "r"(d) : "memory");
}

KERNEL byte_matrices(u32 (*out)[32][4], const uint4* xs) {
    __shared__ uint4 rows[32];
    int lane = lane_id();
    u32 row = shared_address(rows + lane), v[4];
    rows[lane] = xs[lane];
    __syncwarp();
#define LOAD(shape, at) \
    asm volatile("ldmatrix.sync.aligned." shape " {%0, %1, %2, %3}, [%4];" : FOUR("=r", v) : "r"(row) : "memory"); \
    for (int word = 0; word < 4; word++) out[at][lane][word] = v[word]
    LOAD("m8n16.x4.shared.b8x16.b4x16_p64", 0);
    LOAD("m8n16.x4.shared.b8x16.b6x16_p32", 1);
    LOAD("m16n16.x2.trans.shared.b8x16.b4x16_p64", 2);
    LOAD("m16n16.x2.trans.shared.b8x16.b6x16_p32", 3);
    LOAD("m16n16.x2.trans.shared.b8", 4);
    __syncwarp();
    asm volatile("stmatrix.sync.aligned.m16n8.x4.trans.shared.b8 [%0], {%1, %2, %3, %4};" ::"r"(row), FOUR("r", v) : "memory");
    __syncwarp();
    *(uint4*)out[5][lane] = rows[lane];
}

#endif
