#include "src/base/byte_scan.h"

#include <bit>
#include <cstring>

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

namespace weir::detail {

const std::uint8_t* skip_bytes_scalar(const std::uint8_t* begin, const std::uint8_t* end,
                                      std::uint8_t value) {
  const std::uint64_t pattern = 0x0101'0101'0101'0101U * value;
  for (; end - begin >= 8; begin += 8) {
    std::uint64_t word = 0;
    std::memcpy(&word, begin, 8);
    if (word != pattern) return begin + std::countr_zero(word ^ pattern) / 8;
  }
  while (begin != end && *begin == value) ++begin;
  return begin;
}

#if defined(__x86_64__)

[[gnu::target("avx2")]] static const std::uint8_t* skip_bytes_avx2(const std::uint8_t* begin,
                                                                   const std::uint8_t* end,
                                                                   std::uint8_t value) {
  const __m256i pattern = _mm256_set1_epi8(static_cast<char>(value));
  for (; end - begin >= 64; begin += 64) {
    const auto* vectors = reinterpret_cast<const __m256i*>(begin);
    const auto low = static_cast<std::uint32_t>(
        _mm256_movemask_epi8(_mm256_cmpeq_epi8(_mm256_loadu_si256(vectors), pattern)));
    const auto high = static_cast<std::uint32_t>(
        _mm256_movemask_epi8(_mm256_cmpeq_epi8(_mm256_loadu_si256(vectors + 1), pattern)));
    if ((low & high) != ~0U) return begin + std::countr_one(std::uint64_t{high} << 32 | low);
  }
  return skip_bytes_scalar(begin, end, value);
}

const std::uint8_t* skip_bytes(const std::uint8_t* begin, const std::uint8_t* end,
                               std::uint8_t value) {
  return __builtin_cpu_supports("avx2") ? skip_bytes_avx2(begin, end, value)
                                        : skip_bytes_scalar(begin, end, value);
}

#else

const std::uint8_t* skip_bytes(const std::uint8_t* begin, const std::uint8_t* end,
                               std::uint8_t value) {
  const uint8x16_t pattern = vdupq_n_u8(value);
  for (; end - begin >= 32; begin += 32) {
    const uint8x16_t same =
        vandq_u8(vceqq_u8(vld1q_u8(begin), pattern), vceqq_u8(vld1q_u8(begin + 16), pattern));
    if (vminvq_u8(same) == 0) break;
  }
  return skip_bytes_scalar(begin, end, value);
}

#endif

}  // namespace weir::detail
