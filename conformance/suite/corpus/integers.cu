// Integer arithmetic of every width. What may overflow is done in unsigned types.
#include "common.cuh"

KERNEL int_arithmetic(u32* out, const u32* as, const u32* bs, const u32* cs) {
    u32 a = as[thread_id()], b = bs[thread_id()], c = cs[thread_id()];
    store(out, a + b, a - b - c, -a, a * b + c, a * 8 + b, a * 1000003 - 7, __umulhi(a, b),
          __mulhi(a, b), min(a, b), max(a, b), min((int)a, (int)b), max((int)a, -5),
          abs((int)a >> 1), __mul24(a, b), __umul24(a, b), __hadd((int)a, (int)b), __urhadd(a, b));
}

KERNEL logic_and_shifts(u32* out, const u32* as, const u32* bs, const u32* cs) {
    u32 a = as[thread_id()], b = bs[thread_id()], c = cs[thread_id()], n = c & 31;
    store(out, a & ~b, a ^ b ^ c, (a & b) | (~a & c), ~(a | 0xff00ff), a << n, a >> n, (int)a >> n,
          (a >> 7) & 0x1ff, (int)(a << 5) >> 20, (1u << n) - 1, __funnelshift_l(a, b, c),
          __funnelshift_r(a, b, c), __funnelshift_lc(a, b, c), __funnelshift_rc(a, b, c));
}

KERNEL bit_counts(u64* out, const u64* xs) {
    u64 x = xs[thread_id()];
    u32 a = x;
    store(out, __popc(a), __clz(a), __ffs(a), __brev(a), __popcll(x), __clzll(x), __ffsll(x),
          __brevll(x));
}

KERNEL packed_bytes(u32* out, const u32* as, const u32* bs, const u32* cs) {
    u32 a = as[thread_id()], b = bs[thread_id()], c = cs[thread_id()];
    store(out, __byte_perm(a, b, c & 0x7777), __byte_perm(a, 0, 0x0123), __dp4a(a, b, c),
          __dp4a((int)a, (int)b, (int)c), __dp2a_lo((int)a, (int)b, (int)c), __dp2a_hi(a, b, c),
          __sad(a, b, c), __usad(a, b, c), __vsadu4(a, b), __vabsdiffu4(a, b), __vadd4(a, b),
          __vmaxs2(a, b));
}

KERNEL long_arithmetic(u64* out, const u64* as, const u64* bs, const u64* cs) {
    u64 a = as[thread_id()], b = bs[thread_id()], c = cs[thread_id()];
    int n = c & 63;
    store(out, a + b + c, a - b, -a, a * b + c, a * 16 + b, __umul64hi(a, b), __mul64hi(a, b),
          (u64)(u32)a * (u32)b + c, (i64)(int)a * (int)b, min(a, b), max((i64)a, (i64)b),
          llabs((i64)a >> 1), a << n, a >> n, (i64)a >> n, a << 13 | a >> 51);
}

KERNEL carry_chains(u64* out, const ulonglong2* as, const ulonglong2* bs) {
    using u128 = unsigned __int128;
    ulonglong2 x = as[thread_id()], y = bs[thread_id()];
    u128 a = (u128)x.y << 64 | x.x, b = (u128)y.y << 64 | y.x;
    u128 sum = a + b, difference = a - b, product = a * b, shifted = a >> (y.x & 127);
    store(out, sum, sum >> 64, difference, difference >> 64, product, product >> 64, shifted,
          shifted >> 64, a < b, (__int128)a < (__int128)b);
}

KERNEL narrow_integers(int* out, const i8* as, const u8* bs, const i16* cs, const u16* ds) {
    int i = thread_id();
    i8 a = as[i];
    u8 b = bs[i];
    i16 c = cs[i];
    u16 d = ds[i];
    store(out, (i8)(a + b), (u8)(a * b), (i16)(c * a), (u16)(d - c), (i16)(c >> (b & 15)),
          (u16)(d << (b & 15)), a < c ? a : c, (i8)d > a, (u8)min(max((int)c, 0), 255),
          (u16)(d / (b | 1)), (i16)(c % (a | 1)), (u8)(b / 3));
}

KERNEL divide_int(int* out, const int* as, const int* bs) {
    int a = as[thread_id()], b = bs[thread_id()];
    store(out, a / b, a % b, (u32)a / (u32)b, (u32)a % (u32)b, a / 7, a % 16, (u32)a / 1000);
}

KERNEL divide_long(i64* out, const i64* as, const i64* bs) {
    i64 a = as[thread_id()], b = bs[thread_id()];
    store(out, a / b, a % b, (u64)a / (u64)b, (u64)a % (u64)b, a / 7, a % 16, (u64)a / 1000);
}

KERNEL predicates(int* out, const i64* xs, const i64* ys) {
    i64 x = xs[thread_id()], y = ys[thread_id()];
    int a = x, b = y;
    bool p = a < b, q = (u32)a >= (u32)b, r = x > y, s = (u64)x <= (u64)y, t = a & 4;
    store(out, p, q, r, s, x == y, a != b, (p && q) || r, p ^ s ^ t, !(q || t) ? a : b,
          (r && !t) ? 17 : a, (a > 0) - (a < 0), p + q + r + s);
}

KERNEL gcd(u32* out, const u32* as, const u32* bs, int n) {
    int i = thread_id();
    if (i >= n) return;
    u32 a = as[i], b = bs[i];
    while (b) {
        u32 rest = a % b;
        a = b, b = rest;
    }
    out[i] = a;
}

KERNEL modular_power(u32* out, const u32* bases, u32 exponent, u32 modulus) {
    u64 base = bases[thread_id()], result = 1;
    for (; exponent; exponent >>= 1) {
        if (exponent & 1) result = result * base % modulus;
        base = base * base % modulus;
    }
    out[thread_id()] = result;
}

KERNEL philox(uint4* out, u64 seed) {
    uint4 c = {(u32)thread_id(), 0, 0, 0};
    u32 k0 = seed, k1 = seed >> 32;
    for (int round = 0; round < 10; round++) {
        u64 p = (u64)0xd2511f53 * c.x, q = (u64)0xcd9e8d57 * c.z;
        c = {(u32)(q >> 32) ^ c.y ^ k0, (u32)q, (u32)(p >> 32) ^ c.w ^ k1, (u32)p};
        k0 += 0x9e3779b9, k1 += 0xbb67ae85;
    }
    out[thread_id()] = c;
}

KERNEL checksums(u32* out, const u8* text, const int* starts) {
    u32 crc = ~0u, low = 1, high = 0;
    for (int at = starts[thread_id()]; at < starts[thread_id() + 1]; at++) {
        crc ^= text[at];
        for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
        low = (low + text[at]) % 65521;
        high = (high + low) % 65521;
    }
    store(out, ~crc, high << 16 | low);
}
