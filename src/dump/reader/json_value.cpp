#include "src/dump/reader/json_value.h"

#include "src/dump/reader/parsers.h"

namespace weir::dump {

void JsonValue::refuse(std::string_view problem) const {
  std::string place;
  for (const detail::JsonStep& step : path) {
    place += step.is_in_array ? detail::concat("[", step.index, "]")
                              : detail::concat(place.empty() ? "" : ".", step.key);
  }
  refuse_at(offset, quoted_name(place), " ", problem);
}

void JsonValue::expect(Kind wanted) const {
  constexpr std::string_view kNames[] = {"an object", "an array", "a string", "a whole number"};
  if (kind != wanted) refuse(detail::concat("must be ", kNames[static_cast<int>(wanted)]));
}

std::string JsonValue::as_string() const {
  expect(Kind::kString);
  return std::string(string);
}

std::uint64_t JsonValue::as_u64() const {
  expect(Kind::kWholeNumber);
  return number;
}

std::uint32_t JsonValue::as_u32() const {
  if (as_u64() > UINT32_MAX) refuse("does not fit in 32 bits");
  return static_cast<std::uint32_t>(number);
}

void refuse_json(const detail::JsonFault& fault, std::uint64_t start_offset) {
  constexpr std::string_view kProblems[] = {"is malformed", "ends too early",
                                            "is nested too deeply"};
  refuse_at(start_offset + fault.offset, "the JSON ", kProblems[static_cast<int>(fault.kind)]);
}

}  // namespace weir::dump
