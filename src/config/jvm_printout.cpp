#include "src/config/jvm_printout.h"

#include <algorithm>

#include "src/config/text.h"
#include "weir/detail/message.h"

namespace weir::detail {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;

// Whether a configuration line that has no line end is whole all the same.
bool looks_whole(std::string_view line) {
  if (line.starts_with("[vmconfig:intrinsic]")) {
    // It ends with a method's descriptor, such as (II)I or ()Ljava/lang/Object;
    const std::string_view descriptor = line.substr(line.rfind(' ') + 1);
    const std::size_t close = descriptor.find(')');
    if (!descriptor.starts_with('(') || close == kNowhere) return false;
    const std::size_t type = descriptor.find_first_not_of('[', close + 1);
    return type != kNowhere && (descriptor[type] != 'L' || descriptor.ends_with(';'));
  }
  if (line.find(" field]") != kNowhere) return line.ends_with('}');
  return line.find(" = ") != kNowhere &&
         (line.ends_with(']') || line.ends_with("true") || line.ends_with("false"));
}

// "16", or "16[0x10]" if the two agree.
std::optional<std::uint64_t> parse_printed_number(std::string_view text) {
  const std::size_t bracket = text.find('[');
  const std::optional<WideInt> number = parse_integer(text.substr(0, bracket));
  if (!number) return std::nullopt;
  const auto bits = static_cast<std::uint64_t>(*number);
  if (bracket == kNowhere) return bits;
  if (!text.ends_with(']')) return std::nullopt;
  const std::string_view in_hex = text.substr(bracket + 1, text.size() - bracket - 2);
  return parse_integer(in_hex) == WideInt{bits} ? std::optional(bits) : std::nullopt;
}

}  // namespace

JvmPrintout::JvmPrintout(std::string_view text) {
  for (std::size_t number = 1; !text.empty(); ++number) {
    const std::size_t end = text.find_first_of("\r\n");
    const std::string_view line = trim(text.substr(0, end));
    // A logger may have put a timestamp in front.
    const std::size_t mark = line.find(kLineMark);
    if (end == kNowhere && !line.empty()) {
      const bool is_cut =
          mark == kNowhere ? kLineMark.starts_with(line) : !looks_whole(line.substr(mark));
      if (is_cut) refuse("truncated: the JVM's output stops in the middle of line ", number);
    }
    if (mark != kNowhere) add(line.substr(mark), number);
    if (end == kNowhere) break;
    text.remove_prefix(end + (text.substr(end).starts_with("\r\n") ? 2 : 1));
  }
}

// "[vmconfig:KIND] TYPE KEY = VALUE ..." or "[vmconfig:instance field] TYPE KEY {offset=VALUE}"
void JvmPrintout::add(std::string_view line, std::size_t number) {
  const std::string_view separator =
      line.starts_with("[vmconfig:instance field]") ? " {offset=" : " = ";
  const std::size_t split = line.find(separator);
  if (split == kNowhere) return;
  const std::string_view head = trim(line.substr(0, split));
  const std::string_view tail = trim(line.substr(split + separator.size()));
  const std::string_view key = head.substr(head.rfind(' ') + 1);
  const std::string_view value = tail.substr(0, tail.find_first_of(" }"));

  Line& first = lines_.try_emplace(key, Line{value, number}).first->second;
  if (first.value != value) first.contradicted_in = number;
}

std::string_view JvmPrintout::either(std::initializer_list<std::string_view> keys) const {
  const auto* const found = std::ranges::find_if(keys, [&](auto key) { return has(key); });
  if (found != keys.end()) return *found;
  std::string names;
  for (const std::string_view key : keys) names += concat(names.empty() ? "" : " or ", key);
  refuse(names, ": missing; the JVM's output is truncated, or its JDK is not one of 17 to 25");
}

const JvmPrintout::Line& JvmPrintout::line_of(std::string_view key) const {
  const Line& line = lines_.at(either({key}));
  if (line.contradicted_in != 0) {
    refuse(key, ": lines ", line.number, " and ", line.contradicted_in,
           " disagree; the file holds the output of more than one JVM");
  }
  return line;
}

bool JvmPrintout::flag(std::string_view key) const {
  const Line& line = line_of(key);
  if (line.value != "true" && line.value != "false") {
    refuse(key, ": ", excerpt(line.value), " in line ", line.number, " is not true or false");
  }
  return line.value == "true";
}

std::uint64_t JvmPrintout::at_most(std::string_view key, std::uint64_t max) const {
  const Line& line = line_of(key);
  const std::optional<std::uint64_t> number = parse_printed_number(line.value);
  if (!number || *number > max) {
    refuse(key, ": ", excerpt(line.value), " in line ", line.number,
           number ? concat(" is not from 0 to ", max) : " is not one number");
  }
  return *number;
}

std::uint64_t JvmPrintout::word(std::string_view key) const { return at_most(key, UINT64_MAX); }

std::uint8_t JvmPrintout::byte(std::string_view key) const {
  return static_cast<std::uint8_t>(at_most(key, UINT8_MAX));
}

// The limit lets the caller add offsets without overflow.
std::int32_t JvmPrintout::offset(std::string_view key) const {
  return static_cast<std::int32_t>(at_most(key, 1 << 24));
}

}  // namespace weir::detail
