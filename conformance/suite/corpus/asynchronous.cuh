// The PTX of mbarriers, bulk copies, clusters and wgmma, as functions.
#pragma once
#include "common.cuh"

#define PTX(text) asm volatile(text ::: "memory")

struct alignas(128) TensorMap { u64 opaque[16]; };
#define MAP const __grid_constant__ TensorMap

INLINE void proxy_fence() { PTX("fence.proxy.async.shared::cta;"); }
INLINE void cluster_sync() { PTX("barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned;"); }

INLINE u32 address_in(u32 rank, const void* own) {
    u32 address;
    asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(address) : "r"(shared_address(own)), "r"(rank));
    return address;
}

INLINE bool is_elected() {
    u32 is;
    asm volatile("{.reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p;}" : "=r"(is));
    return is;
}

struct Mbarrier {
    u64 word;

    INLINE u32 address() { return shared_address(this); }
    INLINE void set_up(int count) {
        asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(address()), "r"(count) : "memory");
    }
    INLINE void expect(int bytes) {
        asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(address()), "r"(bytes) : "memory");
    }
    INLINE void arrive_in(u32 rank) {
        asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(address_in(rank, this)) : "memory");
    }
    INLINE bool try_wait(int parity) {
        u32 has_ended;
        asm volatile("{.reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], %2; selp.u32 %0, 1, 0, p;}"
                     : "=r"(has_ended) : "r"(address()), "r"(parity) : "memory");
        return has_ended;
    }
    INLINE void wait(int parity) {
        while (!try_wait(parity)) continue;
    }
};

INLINE void load_box(void* to, const TensorMap& map, int x, int y, Mbarrier& landed) {
    asm volatile("cp.async.bulk.tensor.2d.shared::cta.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];"
                 ::"r"(shared_address(to)), "l"(&map), "r"(x), "r"(y), "r"(landed.address()) : "memory");
}

INLINE void multicast_box(void* to, const TensorMap& map, int x, int y, Mbarrier& landed, u16 blocks) {
    asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
                 " [%0], [%1, {%2, %3}], [%4], %5;"
                 ::"r"(shared_address(to)), "l"(&map), "r"(x), "r"(y), "r"(landed.address()), "h"(blocks) : "memory");
}

INLINE void store_box(const TensorMap& map, int x, int y, const void* from) {
    asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];"
                 ::"l"(&map), "r"(x), "r"(y), "r"(shared_address(from)) : "memory");
}

INLINE void finish_stores() { PTX("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"); }

// Keeps the C++ compiler from moving uses of an accumulator past this point.
template <int N> INLINE void pin(u32 (&sums)[N]) {
#pragma unroll
    for (int i = 0; i < N; i++) asm volatile("" : "+r"(sums[i]) :: "memory");
}

#define FOUR(d, i) "+r"(d[i]), "+r"(d[i + 1]), "+r"(d[i + 2]), "+r"(d[i + 3])
#define SIXTEEN(d, i) FOUR(d, i), FOUR(d, i + 4), FOUR(d, i + 8), FOUR(d, i + 12)
