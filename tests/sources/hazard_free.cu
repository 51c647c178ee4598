// Ordinary kernels, whose compiled code must draw no finding. Templates vary the unrolling, which
// is what varies ptxas's use of scoreboards.
#define KERNEL __global__ void
typedef unsigned int u32;

__device__ inline u32 shared_address(const void* p) { return (u32)__cvta_generic_to_shared(p); }
__device__ inline float ex2(float x) { asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x)); return x; }
__device__ inline float rcp(float x) { asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x)); return x; }

template <int N> KERNEL saxpy(float* y, const float* x, float a, u32 n) {
    u32 base = (blockIdx.x * blockDim.x + threadIdx.x) * N;
#pragma unroll
    for (int i = 0; i < N; i++)
        if (base + i < n) y[base + i] += a * x[base + i];
}

template <int N> KERNEL copy_wide(float4* out, const float4* __restrict__ in) {
    float4 held[N];
#pragma unroll
    for (int i = 0; i < N; i++) held[i] = in[threadIdx.x + 256 * i];
#pragma unroll
    for (int i = 0; i < N; i++) out[threadIdx.x + 256 * (N - 1 - i)] = held[i];
}

template <int N> KERNEL strided_sum(float* out, const float* in, u32 n) {
    float sum = 0;
#pragma unroll N
    for (u32 i = threadIdx.x; i < n; i += 256) sum += in[i] * in[i + 7];
    out[threadIdx.x] = sum;
}

template <int N> KERNEL softmax(float* out, const float* in) {
    __shared__ float slots[2][8];
    float x[N], top = -1e38f, sum = 0;
    u32 t = threadIdx.x, base = blockIdx.x * 256 * N + t;
#pragma unroll
    for (int i = 0; i < N; i++) top = fmaxf(top, x[i] = in[base + 256 * i]);
    for (int d = 16; d; d /= 2) top = fmaxf(top, __shfl_xor_sync(~0u, top, d));
    slots[0][t / 32] = top;
    __syncthreads();
    for (int w = 0; w < 8; w++) top = fmaxf(top, slots[0][w]);
#pragma unroll
    for (int i = 0; i < N; i++) sum += x[i] = ex2((x[i] - top) * 1.442695f);
    for (int d = 16; d; d /= 2) sum += __shfl_xor_sync(~0u, sum, d);
    slots[1][t / 32] = sum;
    __syncthreads();
    sum = 0;
    for (int w = 0; w < 8; w++) sum += slots[1][w];
#pragma unroll
    for (int i = 0; i < N; i++) out[base + 256 * i] = x[i] * rcp(sum);
}

template <int N> KERNEL scatter(float* out, const float* in, const u32* ids) {
#pragma unroll
    for (int i = 0; i < N; i++) {
        u32 row = blockIdx.x * N + i;
        atomicAdd(out + ids[row] * 256 + threadIdx.x, in[row * 256 + threadIdx.x]);
    }
}

template <int N> KERNEL momentum(double* p, double* v, const double* g, double decay, double rate) {
#pragma unroll
    for (int i = 0; i < N; i++) {
        u32 at = threadIdx.x + 256 * i;
        v[at] = __dadd_rn(__dmul_rn(decay, v[at]), g[at]);
        p[at] = __dadd_rn(p[at], -__dmul_rn(rate, v[at]));
    }
}

template <int N> KERNEL stencil(float* out, const float* in, u32 steps) {
    __shared__ float line[256 + N];
    float x = in[threadIdx.x];
    if (threadIdx.x < N) line[256 + threadIdx.x] = 0;
#pragma unroll 1
    for (u32 s = threadIdx.y; s < steps; s++) {
        line[threadIdx.x] = x;
        __syncthreads();
#pragma unroll
        for (int i = 1; i <= N; i++) x = fmaf(line[threadIdx.x + i], 0.25f, x);
        __syncthreads();
    }
    out[threadIdx.x] = x;
}

template <int N> KERNEL mix_bits(unsigned long long* out, const u32* in) {
    unsigned long long h = in[threadIdx.x];
#pragma unroll
    for (int i = 0; i < N; i++) {
        u32 w = in[(u32)h & 255];
        h += (unsigned long long)w * 2654435761u + __byte_perm(w, (u32)h, 0x1357);
        h ^= w > 99 ? h >> 29 : h << 3;
    }
    out[threadIdx.x] = h;
}

template <int N> KERNEL convert(u32* out, const u32* in) {
#pragma unroll
    for (int i = 0; i < N; i++) {
        u32 w = in[threadIdx.x + 256 * i];
        float low, high;
        asm("{.reg .b16 l, h; mov.b32 {l, h}, %2; cvt.f32.f16 %0, l; cvt.f32.f16 %1, h;}"
            : "=f"(low), "=f"(high) : "r"(w));
        asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(w) : "f"(low > high ? low : (float)(int)w), "f"(high));
        out[threadIdx.x + 256 * i] = w;
    }
}

template <int N, bool ASYNC> __device__ inline void product(float4* out, const uint4* in, u32 steps) {
    __shared__ uint4 tiles[2][32 * (N + 1)];
    float4 c[N] = {};
    in += threadIdx.x;
#pragma unroll 1
    for (u32 s = threadIdx.y; s < steps; s++, in += 32 * (N + 1)) {
        uint4* tile = tiles[s & 1] + threadIdx.x;
#pragma unroll
        for (int i = 0; i <= N; i++) {
            if (ASYNC)
                asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared_address(tile + 32 * i)), "l"(in + 32 * i));
            else
                tile[32 * i] = in[32 * i];
        }
        if (ASYNC) asm volatile("cp.async.commit_group; cp.async.wait_group 0;" ::: "memory");
        __syncthreads();
        u32 a[4], b[2];
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(a[0]), "=r"(a[1]), "=r"(a[2]), "=r"(a[3]) : "r"(shared_address(tile)) : "memory");
#pragma unroll
        for (int i = 0; i < N; i++) {
            asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0, %1}, [%2];"
                         : "=r"(b[0]), "=r"(b[1]) : "r"(shared_address(tile + 32 * (i + 1))) : "memory");
            asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                         : "+f"(c[i].x), "+f"(c[i].y), "+f"(c[i].z), "+f"(c[i].w)
                         : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
        }
    }
#pragma unroll
    for (int i = 0; i < N; i++) out[threadIdx.x + 32 * i] = c[i];
}
template <int N> KERNEL staged_product(float4* out, const uint4* in, u32 steps) { product<N, false>(out, in, steps); }
template <int N> KERNEL async_product(float4* out, const uint4* in, u32 steps) { product<N, true>(out, in, steps); }

#define EACH_SIZE(name) (void*)name<1>, (void*)name<2>, (void*)name<5>, (void*)name<16>
void* instantiated[] = {
    EACH_SIZE(saxpy), EACH_SIZE(copy_wide), EACH_SIZE(strided_sum), EACH_SIZE(softmax),
    EACH_SIZE(scatter), EACH_SIZE(momentum), EACH_SIZE(stencil), EACH_SIZE(mix_bits),
    EACH_SIZE(convert), EACH_SIZE(staged_product), EACH_SIZE(async_product),
};
