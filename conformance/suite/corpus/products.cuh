// Kernels that run several shapes of mma, each on operands of its own. products.py fills them in.
#pragma once
#include "common.cuh"

// A is row-major, and B is given as its transpose. The others have a word for each lane.
struct Operands {
    u32 a[128], bt[128], c[128], metadata[32], a_scales[32], b_scales[32];
};

// One lane's registers, as PTX lays them out. The parameters say how many each matrix takes.
template <int A, int B, int C> struct Registers {
    static constexpr int DOWN = A == 1 ? 1 : 2;
    u32 a[4] = {}, b[4] = {}, c[4] = {};

    INLINE Registers(const Operands& from) {
        int row = lane_id() / 4, quarter = lane_id() % 4;
        for (int i = 0; i < A; i++)
            a[i] = from.a[(row + i % DOWN * 8) * (4 * A / DOWN) + i / DOWN * 4 + quarter];
        for (int i = 0; i < B; i++) b[i] = from.bt[row * 4 * B + i * 4 + quarter];
        for (int i = 0; i < C; i++) c[i] = from.c[cell(i)];
    }

    INLINE void save(Operands& to) const {
        for (int i = 0; i < C; i++) to.c[cell(i)] = c[i];
    }

    static INLINE int cell(int i) {
        constexpr int each = C / DOWN;
        return (i / each * 32 + lane_id()) * each + i % each;
    }
};

#define C2 " {%0,%1}"
#define C4 " {%0,%1,%2,%3}"
#define A1 ", {%4}"
#define A2 ", {%4,%5}"
#define A4 ", {%4,%5,%6,%7}"
#define B1 ", {%8},"
#define B2 ", {%8,%9},"
#define B4 ", {%8,%9,%10,%11},"
#define METADATA(selector) ", %12, " #selector
#define SCALES(a_byte, a_lanes, b_byte, b_lane) \
    ", %13, {" #a_byte "," #a_lanes "}, %14, {" #b_byte "," #b_lane "}"

#define DENSE "mma.sync.aligned."
#define SPARSE "mma.sp.sync.aligned."
#if __CUDA_ARCH__ >= 890
#define ORDERED "mma.sp::ordered_metadata.sync.aligned."
#else  // It would give the same words, and CUDA 12.0 does not know it.
#define ORDERED SPARSE
#endif

// Multiplies the operands at `next`, and moves on. The rest is METADATA, then SCALES.
#define PRODUCT(next, what, as, bs, cs, ...) { \
    Registers<as, bs, cs> r(*next); \
    asm volatile(what C##cs A##as B##bs C##cs __VA_ARGS__ ";" \
                 : "+r"(r.c[0]), "+r"(r.c[1]), "+r"(r.c[2]), "+r"(r.c[3]) \
                 : "r"(r.a[0]), "r"(r.a[1]), "r"(r.a[2]), "r"(r.a[3]), \
                   "r"(r.b[0]), "r"(r.b[1]), "r"(r.b[2]), "r"(r.b[3]), \
                   "r"(next->metadata[lane_id()]), "r"(next->a_scales[lane_id()]), \
                   "r"(next->b_scales[lane_id()])); \
    r.save(*next++); \
}
