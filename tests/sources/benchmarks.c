// What the kernels of benchmarks.cu compute, as plain loops. `threads` is the size of the launch.
#include <math.h>

void block_sums(int threads, float *sums, const float *x, const float *y, int n) {
  for (int block = 0; block < threads / 128; block++) {
    float sum = 0;
    for (int i = 128 * block; i < 128 * (block + 1) && i < n; i++) sum += x[i] * y[i];
    sums[block] = sum;
  }
}

void saxpy(int threads, float *y, const float *x, float a, int n) {
  for (int i = 0; i < n; i++) y[i] += a * x[i];
}

void row_softmax(int threads, float *out, const float *in, int width) {
  for (int row = 0; row < threads / 32; row++, in += width, out += width) {
    float peak = in[0], total = 0;
    for (int c = 0; c < width; c++) peak = in[c] > peak ? in[c] : peak;
    for (int c = 0; c < width; c++) total += out[c] = expf(in[c] - peak);
    for (int c = 0; c < width; c++) out[c] /= total;
  }
}

void tiled_product(int threads, float *out, const float *a, const float *b, int n) {
  for (int at = 0; at < n * n; at++) {
    const float *row = a + at / n * n, *column = b + at % n;
    float total = 0;
    for (int k = 0; k < n; k++) total += row[k] * column[k * n];
    out[at] = total;
  }
}

void collatz_lengths(int threads, int *lengths, int first) {
  for (int at = 0; at < threads; at++) {
    int length = 0;
    for (unsigned long long n = first + 101 * at; n != 1; n = n % 2 ? 3 * n + 1 : n / 2) length++;
    lengths[at] = length;
  }
}

void weighted_counts(int threads, float *bins, const int *keys, const float *by, int n) {
  for (int i = 0; i < n; i++) bins[keys[i]] += by[i];
}

void hash_chain(int threads, unsigned *hashes, int rounds) {
  for (unsigned at = 0; at < threads; at++) {
    unsigned hash = at;
    for (int round = 0; round < rounds; round++) hash = (hash + round ^ hash >> 13) * 0x85ebca6bu;
    hashes[at] = hash;
  }
}

void total_by_last_block(int threads, float *total, float *sums, unsigned *ticket, const float *x,
                         int n) {
  float sum = 0;
  for (int i = 0; i < n; i++) sum += x[i];
  *total = sum;
}
