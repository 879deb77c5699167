// The vector scans, against their scalar forms.
#include <gtest/gtest.h>

#include <array>
#include <random>
#include <vector>

#include "src/base/byte_scan.h"
#include "src/base/word_scan.h"

namespace weir::test {
namespace {

TEST(ByteScan, TheVectorAndScalarFormsFindTheFirstOtherByte) {
  std::vector<std::uint8_t> bytes(200, 0xff);
  for (std::size_t begin = 0; begin < 9; ++begin) {
    for (std::size_t other = begin; other < bytes.size(); ++other) {
      bytes[other] = 0xfe;
      for (const std::size_t end : {other, other + 1, bytes.size()}) {
        const std::uint8_t* const first = bytes.data();
        ASSERT_EQ(detail::skip_bytes(first + begin, first + end, 0xff), first + other);
        ASSERT_EQ(detail::skip_bytes_scalar(first + begin, first + end, 0xff), first + other);
      }
      bytes[other] = 0xff;
    }
  }
}

// Each word is at, or next to, an end of one of the two ranges, under some tag.
template <class Word>
void check_word_scan(const detail::Sought<Word>& sought) {
  const Word end = sought.first + sought.count;
  const Word except_end = sought.except_first + sought.except_count;
  const std::array<std::pair<Word, bool>, 10> cases{{{0, false},
                                                     {sought.first - 8, false},
                                                     {sought.first, true},
                                                     {sought.except_first - 8, true},
                                                     {sought.except_first, false},
                                                     {except_end - 8, false},
                                                     {except_end, true},
                                                     {end - 8, true},
                                                     {end, false},
                                                     {~Word{0}, false}}};
  std::mt19937_64 random(1);
  for (int round = 0; round < 200; ++round) {
    std::array<Word, detail::kScannedWords> words{};
    std::uint64_t expected = 0;
    for (std::size_t i = 0; i < words.size(); ++i) {
      const auto [word, is_sought] = cases[random() % cases.size()];
      words[i] = word | (static_cast<Word>(random()) & ~sought.mask);
      expected |= std::uint64_t{is_sought} << i;
    }
    ASSERT_EQ(detail::find_words(words.data(), sought), expected);
    ASSERT_EQ(detail::find_words_scalar(words.data(), sought), expected);
  }
}

TEST(WordScan, TheVectorAndScalarFormsFindTheWordsInRange) {
  constexpr std::uint64_t kHigh = 0x7f00'0000'0000;
  check_word_scan<std::uint64_t>({~std::uint64_t{0}, kHigh, 1ULL << 40, kHigh + 4096, 4096});
  check_word_scan<std::uint64_t>({~std::uint64_t{7}, 1 << 20, 1 << 20, 3 << 19, 4096});
  check_word_scan<std::uint64_t>({0xffff'ffff'ffff, kHigh, 1 << 30, kHigh + 4096, 4096});
  check_word_scan<std::uint32_t>({~0U, 512, 0xf000'0000, 0x8000'0000, 1 << 17});
}

}  // namespace
}  // namespace weir::test
