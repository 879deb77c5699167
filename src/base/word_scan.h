// Finds the words that lie in a range, many at a time.
#pragma once

#include <cstddef>
#include <cstdint>

namespace weir::detail {

inline constexpr std::size_t kScannedWords = 64;

// The words that, under `mask`, are among the `count` numbers from `first` on, but not among the
// `except_count` from `except_first` on.
template <class Word>
struct Sought {
  Word mask;
  Word first;
  Word count;
  Word except_first;
  Word except_count;
};

// A bit for each of kScannedWords words that is sought. They use AVX2 or NEON where there is one.
// Sanitizers do not watch them, so that they can read native stacks.
std::uint64_t find_words(const std::uint64_t* words, const Sought<std::uint64_t>& sought);
std::uint64_t find_words(const std::uint32_t* words, const Sought<std::uint32_t>& sought);

template <class Word>
__attribute__((no_sanitize("address", "thread"))) std::uint64_t find_words_scalar(
    const Word* words, const Sought<Word>& sought) {
  std::uint64_t found = 0;
  for (std::size_t i = 0; i < kScannedWords; ++i) {
    const Word word = words[i] & sought.mask;
    const std::uint64_t is_within = word - sought.first < sought.count;
    const std::uint64_t is_allowed = word - sought.except_first >= sought.except_count;
    found |= (is_within & is_allowed) << i;
  }
  return found;
}

}  // namespace weir::detail
