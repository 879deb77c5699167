#include "src/config/json_walker.h"

#include <gmock/gmock.h>

#include "weir/detail/message.h"

namespace weir::detail {
namespace {

TEST(JsonWalker, VisitsEachValueWithItsPath) {
  std::vector<std::string> visits;
  const auto note = [&](const JsonValue& value) {
    constexpr const char* kKinds[] = {"object",   "array", "string",  "whole",
                                      "negative", "real",  "boolean", "null"};
    std::string line;
    for (const JsonStep& step : value.path) {
      line += concat(step.is_in_array ? concat(step.index) : step.key, "/");
    }
    line += concat(kKinds[static_cast<int>(value.kind)], " ", value.string);
    visits.push_back(value.number == 0 ? line : concat(line, value.number));
  };
  EXPECT_FALSE(walk_json(
      R"({"a": [16.0, -9223372036854775808, -2e1, 1e30, "\u0078"], "b": true, "b": null})", 2,
      note));
  EXPECT_THAT(visits, testing::ElementsAre("object ", "a/array ", "a/0/whole 16",
                                           "a/1/negative 9223372036854775808", "a/2/negative 20",
                                           "a/3/real 1e30", "a/4/string x", "b/boolean true",
                                           "b/null null"));
}

TEST(JsonWalker, SaysWhereAndWhyItStopped) {
  const auto stop = [](std::string_view text) {
    const JsonFault fault = walk_json(text, 2, [](const JsonValue&) {}).value_or(JsonFault{});
    return std::tuple(fault.kind, fault.offset, fault.path.size());
  };
  EXPECT_EQ(stop(R"({"a": [1 22]})"), std::tuple(JsonFault::Kind::kMalformed, 10U, 2U));
  EXPECT_EQ(stop(R"({"a": 1])"), std::tuple(JsonFault::Kind::kMalformed, 7U, 1U));
  EXPECT_EQ(stop(R"({"a": 1)"), std::tuple(JsonFault::Kind::kTruncated, 6U, 1U));
  EXPECT_EQ(stop("[[[]]]"), std::tuple(JsonFault::Kind::kTooDeep, 2U, 2U));
}

}  // namespace
}  // namespace weir::detail
