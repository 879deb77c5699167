// Which loads may give another value the second time.
#include "verify/proofs/compare/reloads.h"

#include <gtest/gtest.h>

namespace weir::testing {
namespace {

TEST(Reloads, ANarrowSlotMayChangeThoughItSharesAWordWithTheHeader) {
  const proofs::Area source{.sharing = proofs::Sharing::kFields, .header_bytes = 12};
  const proofs::Term word = proofs::variable("word", 64);
  proofs::Reloads reloads;
  for (const std::int64_t offset : {0, 8}) {
    EXPECT_EQ(reloads.load(source, {0, offset}, word, 1), word);
    EXPECT_EQ(reloads.load(source, {0, offset}, word, 2) == word, offset == 0);
  }
}

}  // namespace
}  // namespace weir::testing
