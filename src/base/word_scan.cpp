#include "src/base/word_scan.h"

#if defined(__x86_64__)
#include <immintrin.h>
#define WEIR_VECTOR_TARGET [[gnu::target("avx2")]]
#else
#include <arm_neon.h>
#define WEIR_VECTOR_TARGET
#endif

namespace weir::detail {
namespace {

// lane_bits() gives a bit for each lane of a comparison's result.
#if defined(__x86_64__)

using WideLanes = std::uint64_t __attribute__((vector_size(32)));
using NarrowLanes = std::uint32_t __attribute__((vector_size(32)));

bool has_vectors() { return __builtin_cpu_supports("avx2"); }
WEIR_VECTOR_TARGET std::uint64_t lane_bits(WideLanes lanes) {
  return static_cast<std::uint32_t>(_mm256_movemask_pd(reinterpret_cast<__m256d>(lanes)));
}
WEIR_VECTOR_TARGET std::uint64_t lane_bits(NarrowLanes lanes) {
  return static_cast<std::uint32_t>(_mm256_movemask_ps(reinterpret_cast<__m256>(lanes)));
}

#else

using WideLanes = uint64x2_t;
using NarrowLanes = uint32x4_t;

bool has_vectors() { return true; }
std::uint64_t lane_bits(WideLanes lanes) { return vaddvq_u64(lanes & WideLanes{1, 2}); }
std::uint64_t lane_bits(NarrowLanes lanes) { return vaddvq_u32(lanes & NarrowLanes{1, 2, 4, 8}); }

#endif

template <class Lanes, class Word>
WEIR_VECTOR_TARGET __attribute__((no_sanitize("address", "thread"))) std::uint64_t find_in_lanes(
    const Word* words, const Sought<Word>& sought) {
  struct [[gnu::packed, gnu::may_alias]] Unaligned {
    Lanes lanes;
  };
  std::uint64_t found = 0;
#pragma GCC unroll 32
  for (std::size_t i = 0; i < kScannedWords; i += sizeof(Lanes) / sizeof(Word)) {
    const Lanes lanes = reinterpret_cast<const Unaligned*>(words + i)->lanes & sought.mask;
    const auto is_sought = (lanes - sought.first < sought.count) &
                           ~(lanes - sought.except_first < sought.except_count);
    found |= lane_bits(reinterpret_cast<Lanes>(is_sought)) << i;
  }
  return found;
}

}  // namespace

std::uint64_t find_words(const std::uint64_t* words, const Sought<std::uint64_t>& sought) {
  return has_vectors() ? find_in_lanes<WideLanes>(words, sought) : find_words_scalar(words, sought);
}

std::uint64_t find_words(const std::uint32_t* words, const Sought<std::uint32_t>& sought) {
  return has_vectors() ? find_in_lanes<NarrowLanes>(words, sought)
                       : find_words_scalar(words, sought);
}

}  // namespace weir::detail

#undef WEIR_VECTOR_TARGET
