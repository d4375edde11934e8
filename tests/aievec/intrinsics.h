// A model of the AI Engine intrinsics that pyre_nb writes, so that g++ can check the types of its C++ and run it.
// It is our reading of each intrinsic, not AMD's header. Vectors and accumulators convert only explicitly, and
// undefined lanes hold a pattern that spoils any result that depends on them.
#include <cmath>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <tuple>
#include <type_traits>

#define restrict __restrict
#define chess_prepare_for_pipelining
#define chess_loop_range(fewest, most)
#define EACH(n) for (int i = 0; i < (n); i++)
using wide = __int128;

inline int rounding = 0, saturation = 0;
inline void set_rnd(int mode) { rounding = mode; }
inline void clr_sat() { saturation = 0; }
inline void set_sat() { saturation = 1; }
inline void set_symsat() { saturation = 3; }

inline wide rounded(wide x, int shift, int mode) {
  wide below = x >> shift, twice = 2 * (x - (below << shift)), unit = wide(1) << shift;
  bool ups[] = {false, true, x < 0, x > 0, bool(below & 1), !(below & 1)};
  return below + (mode < 8 ? twice && ups[mode] : twice > unit || (twice == unit && ups[mode - 8]));
}

struct bfloat16 {
  uint16_t bits;
  bfloat16() = default;
  explicit bfloat16(float x, int mode = 12) {
    uint32_t all;
    memcpy(&all, &x, 4);
    wide size = all & 0x7fffffff, upper = rounded(all >> 31 ? -size : size, 16, mode);
    bits = x != x ? 0x7fc0 : uint16_t(upper < 0 ? -upper : upper) | (all >> 31) << 15;
  }
  operator float() const {
    uint32_t all = uint32_t(bits) << 16;
    float x;
    memcpy(&x, &all, 4);
    return x;
  }
};

// Acc is the width of an accumulator's lanes, or 0 for a vector.
template <class T, int N, int Acc = 0> struct V {
  T lane[N];
  V() = default;
  template <class U, int M, int Other> explicit V(const V<U, M, Other> &x) {
    static_assert(sizeof x == sizeof lane);
    memcpy(lane, &x, sizeof lane);
  }
  T &operator[](int i) { return lane[i]; }
};
template <class T> constexpr bool is_float = std::is_same_v<T, float> || std::is_same_v<T, bfloat16>;
template <class T> using exact = std::conditional_t<is_float<T>, float, wide>;
template <class T, int Acc> T kept(exact<T> x) {
  if constexpr (Acc == 48 || Acc == 80) return T(x << (128 - Acc) >> (128 - Acc));
  else return T(x);
}
#define ANY template <class T, int N, int A>
#define PLAIN template <class T, int N>
#define FULL(x) static_assert(sizeof x == 64)
#define GIVE(Type, count, value) { Type r; EACH(count) r[i] = value; return r; }
#define SAME V<T, N, A>
#define VEC V<T, N>

template <class R> R undefined() { R r; memset(&r, 0x5b, sizeof r); return r; }
template <class R, class S> R part(S x, int index) {
  static_assert(sizeof(S) % sizeof(R) == 0 && sizeof(S) > sizeof(R));
  R r;
  memcpy(&r, (char *)&x + index * sizeof r, sizeof r);
  return r;
}
template <class R, class T, int N, int A> R upshift(SAME x, int shift) {
  using U = std::remove_reference_t<decltype(R()[0])>;
  static_assert(!A && sizeof(R) == N * sizeof(U));
  GIVE(R, N, U(exact<U>(x[i]) * (wide(1) << shift)))
}
template <class U, class T, int N, int A> V<U, N> downshift(SAME x, int shift, int mode) {
  static_assert(A > 8 * sizeof(U));
  wide most = (wide(1) << (8 * sizeof(U) - std::is_signed_v<U>)) - 1;
  wide least = std::is_signed_v<U> ? -most - (saturation == 1) : 0;
  V<U, N> r;
  EACH(N) {
    wide y = rounded(x[i], shift, mode);
    r[i] = U(!saturation ? y : y < least ? least : y > most ? most : y);
  }
  return r;
}

#define TYPE(name, T, N, A) \
  using name = V<T, N, A>; \
  inline name undef_##name() { return undefined<name>(); } \
  inline name null_##name() { return name{}; } \
  template <int M> name extract_##name(V<T, M, A> x, int index) { return part<name>(x, index); } \
  template <class X, class... S> name ups_to_##name(X x, S... s) { static_assert(A * sizeof(X) > 0); return upshift<name>(x, (s + ... + 0)); } \
  template <class X> name srs_to_##name(X x, int shift) { return downshift<T>(x, shift, rounding); } \
  template <class X> name to_##name(X x) { static_assert(std::is_same_v<X, V<float, N, 32>>); GIVE(name, N, T(x[i], rounding)) } \
  template <class X> name broadcast_to_##name(X x) { static_assert(sizeof(X) * sizeof(name) == sizeof(X) * 64); GIVE(name, N, T(x)) }
#define TYPES(stem, T, A) TYPE(v4##stem, T, 4, A) TYPE(v8##stem, T, 8, A) TYPE(v16##stem, T, 16, A) \
  TYPE(v32##stem, T, 32, A) TYPE(v64##stem, T, 64, A) TYPE(v128##stem, T, 128, A)
#define VECTORS(stem, zero, T) TYPES(stem, T, 0) inline auto broadcast_zero_##zero() { return V<T, 64 / sizeof(T)>{}; }
VECTORS(int8, s8, int8_t) VECTORS(int16, s16, int16_t) VECTORS(int32, s32, int32_t)
VECTORS(uint8, u8, uint8_t) VECTORS(uint16, u16, uint16_t) VECTORS(uint32, u32, uint32_t)
VECTORS(bfloat16, bfloat16, bfloat16) VECTORS(float, float, float)
TYPES(acc32, int32_t, 32) TYPES(acc64, int64_t, 64) TYPES(accfloat, float, 32)
TYPES(acc48, int64_t, 48) TYPES(acc80, wide, 80)

template <class T, int N, int A, class... Rest> auto concat(SAME x, Rest... rest) {
  SAME parts[] = {x, rest...};
  V<T, N * (1 + sizeof...(rest)), A> r;
  memcpy(&r, parts, sizeof r);
  return r;
}
PLAIN V<T, 2 * N> insert(V<T, 2 * N> x, int index, VEC half) { EACH(N) x[index * N + i] = half[i]; return x; }
template <int N> V<int16_t, N> unpack(V<int8_t, N> x) { using R = V<int16_t, N>; GIVE(R, N, x[i]) }
template <int N> auto pack(V<int16_t, N> x) { return downshift<int8_t>(upshift<V<int32_t, N, 32>>(x, 0), 0, 0); }

// aie2
#define LANEWISE(name, value) ANY SAME name(SAME x, SAME y) { \
  static_assert(A || !is_float<T>); using R = SAME; GIVE(R, N, T(value)) }
LANEWISE(add, exact<T>(x[i]) + y[i]) LANEWISE(sub, exact<T>(x[i]) - y[i])
ANY SAME neg(SAME x) { EACH(N) x[i] = T(-exact<T>(x[i])); return x; }
PLAIN VEC min(VEC x, VEC y) { FULL(x); EACH(N) x[i] = y[i] < x[i] ? y[i] : x[i]; return x; }
PLAIN VEC max(VEC x, VEC y) { FULL(x); EACH(N) x[i] = y[i] > x[i] ? y[i] : x[i]; return x; }
#define BITWISE(name, op) ANY SAME name(SAME x, SAME y) { v64uint8 a(x), b(y); EACH(64) a[i] op b[i]; return SAME(a); }
BITWISE(band, &=) BITWISE(bor, |=) BITWISE(bxor, ^=)
ANY SAME bneg(SAME x) { v64uint8 a(x); EACH(64) a[i] = ~a[i]; return SAME(a); }
#define COMPARE(name, op) PLAIN uint64_t name(VEC x, VEC y) { \
  FULL(x); uint64_t mask = 0; EACH(N) mask |= uint64_t(x[i] op y[i]) << i; return mask; }
COMPARE(eq, ==) COMPARE(ne, !=) COMPARE(lt, <) COMPARE(le, <=) COMPARE(gt, >) COMPARE(ge, >=)
PLAIN VEC sel(VEC x, VEC y, uint64_t mask) { FULL(x); EACH(N) if (mask >> i & 1) x[i] = y[i]; return x; }
PLAIN T extract_elem(VEC x, int lane) { return x[lane]; }
PLAIN VEC broadcast_elem(VEC x, int lane) { FULL(x); using R = VEC; GIVE(R, N, x[lane]) }
ANY SAME shift_bytes(SAME x, SAME y, unsigned start) {
  auto both = concat(x, y);
  memcpy(&x, (char *)&both + start, sizeof x);
  return x;
}

struct Transposition { int bits, rows, columns, half; };
namespace eShuffleMode {
#define ONE(w, r, c) constexpr Transposition shuffle_T##w##_##r##x##c{w, r, c, 0};
#define TWO(w, r, c) constexpr Transposition shuffle_T##w##_##r##x##c##_lo{w, r, c, 0}, shuffle_T##w##_##r##x##c##_hi{w, r, c, 1};
ONE(16, 8, 4) ONE(16, 4, 8) ONE(32, 4, 4) ONE(8, 8, 8) ONE(8, 16, 4) ONE(8, 4, 16)
TWO(8, 64, 2) TWO(16, 32, 2) TWO(32, 16, 2) TWO(16, 16, 4) TWO(32, 8, 4) TWO(32, 4, 8)
}
PLAIN VEC shuffle(VEC x, VEC y, Transposition t) {
  FULL(x);
  v128uint8 both(concat(x, y)), moved;
  int size = t.bits / 8;
  EACH(t.rows * t.columns) memcpy(&moved[(i % t.columns * t.rows + i / t.columns) * size], &both[i * size], size);
  return part<VEC>(moved, t.half);
}
PLAIN VEC shuffle(VEC x, Transposition t) { return shuffle(x, x, t); }

// Every multiply adds `depth` products to each lane; `pick` names the two lanes of one product.
template <class T, int N, int A, class X, class Y, class Pick> SAME products(SAME sums, X x, Y y, int depth, int sign, Pick pick) {
  EACH(N) for (int k = 0; k < depth; k++) {
    auto [a, b] = pick(i, k);
    sums[i] = kept<T, A>(sums[i] + sign * exact<T>(x[a]) * exact<T>(y[b]));
  }
  return sums;
}
#define MULTIPLY(name, X, Y, R, depth, a, b) \
  inline R name##_(X x, Y y, R sums, int sign) { \
    return products(sums, x, y, depth, sign, [](int i, int k) { return std::pair<int, int>(a, b); }); } \
  inline R mul_##name(X x, Y y) { return name##_(x, y, R{}, 1); } \
  inline R mac_##name(X x, Y y, R sums) { return name##_(x, y, sums, 1); } \
  inline R msc_##name(X x, Y y, R sums) { return name##_(x, y, sums, -1); }
MULTIPLY(elem_32_2, v64int8, v64int8, v32acc32, 2, i + 32 * k, i + 32 * k)
MULTIPLY(elem_32, v32int16, v32int16, v32acc32, 1, i, i)
MULTIPLY(elem_32, v32bfloat16, v32bfloat16, v32accfloat, 1, i, i)
MULTIPLY(elem_16_2, v32bfloat16, v32bfloat16, v16accfloat, 2, i + 16 * k, i + 16 * k)
MULTIPLY(elem_16_2, v32int32, v32int32, v16acc64, 2, i + 16 * k, i + 16 * k)
MULTIPLY(elem_16, v16float, v16float, v16accfloat, 1, i, i)
MULTIPLY(conv_16x4, v32int16, v32int16, v16acc64, 4, i + k, k)
MULTIPLY(conv_32x8, v64int8, v64int8, v32acc32, 8, i + k, k)
#define IN_HALVES(name) template <class... S> v16acc64 name(v16int32 a, v16int32 b, v16int32 c, v16int32 d, S... sums) { \
  return name(concat(a, b), concat(c, d), sums...); }
IN_HALVES(mul_elem_16_2) IN_HALVES(mac_elem_16_2) IN_HALVES(msc_elem_16_2)
#define MATMUL(M, K, N) template <class X, int P, class Y, int Q, class T, int A> \
  V<T, M * N, A> mac_##M##x##K##_##K##x##N(V<X, P> x, V<Y, Q> y, V<T, M * N, A> sums) { \
    static_assert(A && sizeof x >= 64 && sizeof y >= 64); \
    return products(sums, x, y, K, 1, [](int i, int k) { return std::pair(i / N * K + k, k * N + i % N); }); }
MATMUL(4, 8, 8) MATMUL(4, 4, 8) MATMUL(4, 2, 8) MATMUL(2, 8, 8) MATMUL(4, 8, 4) MATMUL(2, 4, 8) MATMUL(4, 4, 4)
MATMUL(4, 2, 4) MATMUL(8, 8, 8) MATMUL(8, 2, 8) MATMUL(8, 8, 4) MATMUL(8, 1, 8)

// mlir-aie's runtime library
#define ROUTINE(name, value) PLAIN VEC name(VEC x) { EACH(N) x[i] = T(value); return x; }
ROUTINE(getTanhBf16, std::tanh(x[i])) ROUTINE(getSqrtBf16, std::sqrt(x[i])) ROUTINE(getAbs, x[i] < 0 ? -x[i] : x[i])
inline v16accfloat getExpBf16(v16bfloat16 x) { GIVE(v16accfloat, 16, std::exp(x[i])) }

// aie
inline int first_rounding() { int numbers[] = {0, 1, 9, 8, 11, 10, 12, 13}; return numbers[rounding]; }
PLAIN auto ups(VEC x, int shift) { return upshift<V<int64_t, N, 48>>(x, shift); }
PLAIN auto lups(VEC x, int shift) { return upshift<V<wide, N, 80>>(x, shift); }
ANY auto srs(SAME x, int shift) { return downshift<std::conditional_t<A == 48, int16_t, int32_t>>(x, shift, first_rounding()); }
#define NARROW(name, T) template <int N> auto name(V<int64_t, N, 48> x, int shift) { return downshift<T>(x, shift, first_rounding()); }
NARROW(lsrs, int32_t) NARROW(bsrs, int8_t) NARROW(ubsrs, uint8_t)
#define HALVES(letter, bytes) \
  PLAIN auto ext_##letter(VEC x, int index) { return part<V<T, bytes / sizeof(T)>>(x, index); } \
  PLAIN auto upd_##letter(V<T, 2 * N> x, int index, VEC half) { static_assert(sizeof half == bytes); return insert(x, index, half); }
HALVES(v, 16) HALVES(w, 32) HALVES(x, 64)
PLAIN T ext_elem(VEC x, int lane) { return x[lane]; }
PLAIN VEC operator+(VEC x, VEC y) { return add(x, y); }
PLAIN VEC operator-(VEC x, VEC y) { return sub(x, y); }
inline v8float fpadd(v8float x, v8float y) { GIVE(v8float, 8, x[i] + y[i]) }
inline v8float fpsub(v8float x, v8float y) { GIVE(v8float, 8, x[i] - y[i]) }

struct Network {
  int start;
  uint64_t offsets;
  int step = 0, square = 0;
  int offset(int row) const { return offsets >> 4 * row & 15; }
  int at(int row, int column) const {
    if (!square) return start + offset(row) + column * step;
    int p = 2 * row + column;
    p = p / 4 * 4 + (square >> 4 * (p % 4) & 3), row = p / 2;
    return start + 2 * (offset(row) + (row % 2 ? offset(row - 1) + 1 : 0)) + p % 2;
  }
};
inline uint64_t sixteen(unsigned low, unsigned high) { return uint64_t(high) << 32 | low; }
template <class R, class T, int P, int Q> R selected(R sums, int sign, int depth, V<T, P> x, Network a, V<T, Q> z, Network b) {
  return products(sums, x, z, depth, sign, [&](int i, int k) { return std::pair(a.at(i, k) % P, b.at(i, k) % Q); });
}
constexpr Network straight{0, 0xfedcba9876543210};
#define ACCUMULATE(verb, sign) \
  template <int P> v16acc48 verb(v16acc48 s, V<int16_t, P> x, v16int16 z) { return selected(s, sign, 1, x, straight, z, straight); } \
  template <int P> v8acc80 l##verb(v8acc80 s, V<int32_t, P> x, v8int32 z) { return selected(s, sign, 1, x, straight, z, straight); } \
  template <int P> v8float fp##verb(v8float s, V<float, P> x, v8float z) { return selected(s, sign, 1, x, straight, z, straight); } \
  template <int P> v16acc48 verb##16(v16acc48 s, V<int16_t, P> x, int xs, unsigned xo, unsigned xh, int square, \
                                     v16int16 z, int zs, unsigned zo, unsigned zh, int step) { \
    return selected(s, sign, 2, x, {xs, sixteen(xo, xh), 0, square}, z, {zs, sixteen(zo, zh), step}); } \
  template <int P> v8acc80 l##verb##8(v8acc80 s, V<int32_t, P> x, int xs, unsigned xo, v8int32 z, int zs, unsigned zo) { \
    return selected(s, sign, 1, x, {xs, xo}, z, {zs, zo}); } \
  template <int P> v8float fp##verb(v8float s, V<float, P> x, int xs, unsigned xo, v8float z, int zs, unsigned zo) { \
    return selected(s, sign, 1, x, {xs, xo}, z, {zs, zo}); }
ACCUMULATE(mac, 1) ACCUMULATE(msc, -1)
template <class... S> v16acc48 mul(S... s) { return mac(v16acc48{}, s...); }
template <class... S> v16acc48 mul16(S... s) { return mac16(v16acc48{}, s...); }
template <class... S> v8acc80 lmul(S... s) { return lmac(v8acc80{}, s...); }
template <class... S> v8acc80 lmul8(S... s) { return lmac8(v8acc80{}, s...); }
template <class... S> v8float fpmul(S... s) { return fpmac(v8float{}, s...); }
inline v32int16 select32(unsigned mask, v32int16 x, int xs, unsigned xo, unsigned xh, int xq, int ys, unsigned yo, unsigned yh, int yq) {
  Network sides[] = {{xs, sixteen(xo, xh), 0, xq}, {ys, sixteen(yo, yh), 0, yq}};
  GIVE(v32int16, 32, x[sides[mask >> i & 1].at(i / 2, i % 2) % 32])
}
inline v16int32 select16(unsigned mask, v16int32 x, int xs, unsigned xo, unsigned xh, int ys, unsigned yo, unsigned yh) {
  Network sides[] = {{xs, sixteen(xo, xh)}, {ys, sixteen(yo, yh)}};
  GIVE(v16int32, 16, x[sides[mask >> i & 1].at(i, 0) % 16])
}
