// Kernels as people write them.
#include "common.cuh"

KERNEL tree_sum(double* sums, const double* xs, int n) {
    __shared__ double partial[128];
    double sum = 0;
    for (int i = thread_id(); i < n; i += thread_count()) sum += xs[i];
    partial[threadIdx.x] = sum;
    for (int half = blockDim.x / 2; half; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) partial[threadIdx.x] += partial[threadIdx.x + half];
    }
    if (threadIdx.x == 0) sums[blockIdx.x] = partial[0];
}

KERNEL prefix_sum(u32* out, const u32* xs, int n) {
    __shared__ u32 totals[32];
    int i = threadIdx.x;
    u32 sum = i < n ? xs[i] : 0;
    for (int step = 1; step < 32; step *= 2) {
        u32 before = __shfl_up_sync(ALL_LANES, sum, step);
        if (lane_id() >= step) sum += before;
    }
    if (lane_id() == 31) totals[i / 32] = sum;
    __syncthreads();
    for (int warp = 0; warp < i / 32; warp++) sum += totals[warp];
    if (i < n) out[i] = sum;
}

KERNEL transpose(float* out, const float* in, int rows, int columns) {
    __shared__ float tile[16][17];
    int top = blockIdx.y * 16, left = blockIdx.x * 16, x = threadIdx.x;
    for (int y = threadIdx.y; y < 16; y += blockDim.y)
        if (top + y < rows && left + x < columns) tile[y][x] = in[(top + y) * columns + left + x];
    __syncthreads();
    for (int y = threadIdx.y; y < 16; y += blockDim.y)
        if (left + y < columns && top + x < rows) out[(left + y) * rows + top + x] = tile[x][y];
}

KERNEL sobel(u8* out, const u8* image, int height, int width) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    auto at = [&](int dy, int dx) {
        return image[min(max(y + dy, 0), height - 1) * width + min(max(x + dx, 0), width - 1)];
    };
    int across = at(-1, 1) + 2 * at(0, 1) + at(1, 1) - at(-1, -1) - 2 * at(0, -1) - at(1, -1);
    int down = at(1, -1) + 2 * at(1, 0) + at(1, 1) - at(-1, -1) - 2 * at(-1, 0) - at(-1, 1);
    out[y * width + x] = min(abs(across) + abs(down), 255);
}

__constant__ float TAPS[7] = {0.5f, -1, 2, 4, -3, 0.25f, 1.5f};

KERNEL convolution(float* out, const float* xs, int n) {
    __shared__ float window[64 + 6];
    for (int k = threadIdx.x; k < 70; k += 64) {
        int at = blockIdx.x * 64 + k - 3;
        window[k] = at >= 0 && at < n ? xs[at] : 0;
    }
    __syncthreads();
    float sum = 0;
    for (int k = 0; k < 7; k++) sum += TAPS[k] * window[threadIdx.x + k];
    if (thread_id() < n) out[thread_id()] = sum;
}

KERNEL bitonic_sort(int* data) {
    __shared__ int keys[128];
    int i = threadIdx.x;
    keys[i] = data[thread_id()];
    for (int run = 2; run <= blockDim.x; run *= 2) {
        for (int gap = run / 2; gap; gap /= 2) {
            __syncthreads();
            if (i & gap) continue;
            int a = keys[i], b = keys[i + gap];
            if ((a > b) == !(i & run)) keys[i] = b, keys[i + gap] = a;
        }
    }
    __syncthreads();
    data[thread_id()] = keys[i];
}

KERNEL insertion_sort(float* rows, int n) {
    float sorted[12], *row = rows + thread_id() * n;
    for (int i = 0; i < n; i++) {
        int at = i;
        for (; at && sorted[at - 1] > row[i]; at--) sorted[at] = sorted[at - 1];
        sorted[at] = row[i];
    }
    for (int i = 0; i < n; i++) row[i] = sorted[i];
}

KERNEL binary_search(int* out, const i64* sorted, const i64* keys, int n) {
    int low = 0, high = n;
    while (low < high) {
        int middle = (low + high) / 2;
        if (sorted[middle] < keys[thread_id()]) low = middle + 1;
        else high = middle;
    }
    out[thread_id()] = low;
}

KERNEL sparse_product(double* y, const int* starts, const int* columns, const double* values,
                      const double* x, int rows) {
    int row = thread_id();
    if (row >= rows) return;
    double sum = 0;
    for (int k = starts[row]; k < starts[row + 1]; k++) sum += values[k] * x[columns[k]];
    y[row] = sum;
}

KERNEL tiled_product(float* c, const float* a, const float* b, int m, int n, int depth) {
    __shared__ float as[8][8], bs[8][8];
    int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * 8 + y, column = blockIdx.x * 8 + x;
    float sum = 0;
    for (int k = 0; k < depth; k += 8) {
        as[y][x] = row < m && k + x < depth ? a[row * depth + k + x] : 0;
        bs[y][x] = column < n && k + y < depth ? b[(k + y) * n + column] : 0;
        __syncthreads();
        for (int j = 0; j < 8; j++) sum += as[y][j] * bs[j][x];
        __syncthreads();
    }
    if (row < m && column < n) c[row * n + column] = sum;
}

// The intrinsics keep products from being fused into sums, which would move the set's edge.
KERNEL mandelbrot(int* out, const float2* points, int limit) {
    float2 c = points[thread_id()];
    float x = 0, y = 0;
    int count = 0;
    for (; count < limit; count++) {
        float xx = __fmul_rn(x, x), yy = __fmul_rn(y, y);
        if (xx + yy > 4) break;
        y = __fmul_rn(2 * x, y) + c.y;
        x = xx - yy + c.x;
    }
    out[thread_id()] = count;
}

KERNEL n_body(float* out, const float4* bodies, int n) {
    float4 self = bodies[thread_id()];
    float3 pull = {0, 0, 0};
    for (int k = 0; k < n; k++) {
        float4 other = bodies[k];
        float dx = other.x - self.x, dy = other.y - self.y, dz = other.z - self.z;
        float inverse = rsqrtf(dx * dx + dy * dy + dz * dz + 0.25f);
        float strength = other.w * inverse * inverse * inverse;
        pull.x += dx * strength, pull.y += dy * strength, pull.z += dz * strength;
    }
    store(out, pull.x, pull.y, pull.z);
}

// A warp to a row, here and in the kernels below.
KERNEL layer_norm(float* out, const float* xs, const float* gain, const float* bias, int n) {
    int row = thread_id() / 32 * n;
    float sum = 0, squares = 0;
    for (int k = lane_id(); k < n; k += 32) sum += xs[row + k];
    float mean = warp_sum(sum) / n;
    for (int k = lane_id(); k < n; k += 32) squares += (xs[row + k] - mean) * (xs[row + k] - mean);
    float scale = rsqrtf(warp_sum(squares) / n + 1e-5f);
    for (int k = lane_id(); k < n; k += 32)
        out[row + k] = (xs[row + k] - mean) * scale * gain[k] + bias[k];
}

INLINE float warp_max(float x) {
    for (int step = 16; step; step /= 2) x = fmaxf(x, __shfl_xor_sync(ALL_LANES, x, step));
    return x;
}

KERNEL online_softmax(float* out, const float* xs, int n) {
    int row = thread_id() / 32 * n;
    float peak = -1e30f, sum = 0;
    for (int k = lane_id(); k < n; k += 32) {
        float higher = fmaxf(peak, xs[row + k]);
        sum = sum * expf(peak - higher) + expf(xs[row + k] - higher);
        peak = higher;
    }
    float top = warp_max(peak), total = warp_sum(sum * expf(peak - top));
    for (int k = lane_id(); k < n; k += 32) out[row + k] = expf(xs[row + k] - top) / total;
}

// Causal attention over 32 keys: a lane scores one key, and then sums one column of the values.
KERNEL attention(float* out, const float* qs, const float* ks, const float* vs, int first) {
    int query = thread_id() / 32, lane = lane_id();
    float score = 0, sum = 0;
    for (int d = 0; d < 16; d++) score += qs[query * 16 + d] * ks[lane * 16 + d];
    score = lane <= first + query ? score * 0.25f : -INFINITY;
    float weight = exp2f(score - warp_max(score));
    weight /= warp_sum(weight);
    for (int key = 0; key < 32; key++)
        sum += __shfl_sync(ALL_LANES, weight, key) * vs[key * 32 + lane];
    out[thread_id()] = sum;
}

KERNEL quantise(char4* out, float* scales, const float4* xs) {
    float4 x = xs[thread_id()];
    float peak = warp_max(fmaxf(fmaxf(fabsf(x.x), fabsf(x.y)), fmaxf(fabsf(x.z), fabsf(x.w))));
    float scale = peak > 0 ? peak / 127 : 1;
    auto level = [&](float v) { return (i8)max(-127, min(127, __float2int_rn(v / scale))); };
    out[thread_id()] = {level(x.x), level(x.y), level(x.z), level(x.w)};
    if (lane_id() == 0) scales[thread_id() / 32] = scale;
}

KERNEL argmax(int* out, const float* xs, int n) {
    int row = thread_id() / 32, where = n;
    float best = -INFINITY;
    auto consider = [&](float x, int at) {
        if (x > best || (x == best && at < where)) best = x, where = at;
    };
    for (int k = lane_id(); k < n; k += 32) consider(xs[row * n + k], k);
    for (int step = 16; step; step /= 2)
        consider(__shfl_down_sync(ALL_LANES, best, step), __shfl_down_sync(ALL_LANES, where, step));
    if (lane_id() == 0) out[row] = where;
}

KERNEL gelu(float* out, const float* xs, int n) {
    for (int i = thread_id(); i < n; i += thread_count())
        out[i] = 0.5f * xs[i] * (1 + erff(xs[i] * 0.70710678f));
}
