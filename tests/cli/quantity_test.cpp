#include "tools/quantity.h"

#include <gtest/gtest.h>

#include "weir/error.h"

namespace weir::tools {
namespace {

TEST(Quantity, SizesAsPeopleTypeThem) {
  for (const char* text : {"96M", "96m", "96MiB", "96mb", "96 MiB", "98304K", "100663296"}) {
    EXPECT_EQ(parse_size(text), 96 << 20) << text;
  }
  EXPECT_EQ(parse_size("1.5G"), 3ULL << 29);
  EXPECT_EQ(parse_size(".5k"), 512);
  EXPECT_EQ(parse_size("2T"), 2ULL << 40);
  EXPECT_EQ(parse_size("7B"), 7);
}

TEST(Quantity, RefusesWhatIsNoSize) {
  for (const char* text :
       {"", "M", "0", "-1M", "96X", "96MM", "1,5G", "1e3", "inf", "nan", "9999T"}) {
    EXPECT_THROW(parse_size(text), Error) << text;
  }
}

TEST(Quantity, Numbers) {
  EXPECT_EQ(parse_number("010"), 10);
  EXPECT_EQ(parse_number("0x10", 16, 16), 16);
  EXPECT_EQ(parse_number("18446744073709551615"), UINT64_MAX);
  for (const char* text : {"", "-1", "0", "11", "1.5", "2x", "18446744073709551617"}) {
    EXPECT_THROW(parse_number(text, 1, 10), Error) << text;
  }
}

TEST(Quantity, FormatsSizes) {
  EXPECT_EQ(format_size(0), "0 B");
  EXPECT_EQ(format_size(96 << 20), "96 MiB");
  EXPECT_EQ(format_size(3ULL << 29), "1.5 GiB");
}

}  // namespace
}  // namespace weir::tools
