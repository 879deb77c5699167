// Shortens textual IR in tests. It needs no header of LLVM's.
#pragma once

#include <array>
#include <set>
#include <string>
#include <string_view>

#include "weir/detail/message.h"

namespace weir::test {

// As docs/llvm.md gives them, without "weir." and suffixes.
struct Signature {
  std::string_view result;
  std::string_view name;
  std::string_view parameters;
};
inline constexpr auto kSignatures = std::to_array<Signature>({
    {"void", "use_thread", "ptr"},
    {"void", "keep_alive", "REF"},
    {"void", "poll", ""},
    {"REF", "allocate", "ptr"},
    {"REF", "try_allocate", "ptr"},
    {"REF", "allocate_array", "ptr, i64"},
    {"REF", "try_allocate_array", "ptr, i64"},
    {"REF", "clone", "REF"},
    {"REF", "try_clone", "REF"},
    {"REF", "load", "SLOT"},
    {"REF", "load_acquire", "SLOT"},
    {"void", "store", "SLOT, REF"},
    {"void", "store_release", "SLOT, REF"},
    {"void", "store_owned", "REF, SLOT, REF"},
    {"REF", "exchange", "SLOT, REF"},
    {"REF", "compare_and_swap", "SLOT, REF, REF"},
    {"void", "copy_slots", "REF, REF, i64"},
    {"void", "fill_slots", "SLOT, i64, REF"},
    {"REF", "load_root", "ptr"},
    {"void", "store_root", "ptr, REF"},
    {"REF", "load_weak_constant", "ptr"},
    {"i1", "is_cached", "REF, ptr"},
    {"i64", "load_type", "REF"},
    {"i64", "array_length", "REF"},
    {"i64", "object_size", "REF"},
    {"i1", "is_instance", "REF, ptr"},
    {"i1", "is_subtype", "i64, i64"},
    {"i1", "can_store", "REF, REF"},
    {"REF", "box", "REF, i64"},
    {"REF", "unbox", "REF"},
    {"i1", "is_ref", "REF"},
    {"REF", "number", "i64"},
});

inline std::string replaced(std::string text, std::string_view old, std::string_view with) {
  for (auto at = text.find(old); at != std::string::npos; at = text.find(old, at + with.size()))
    text.replace(at, old.size(), with);
  return text;
}

// REF stands for ptr addrspace(1). Those of Weir's functions that the text calls are declared,
// unless it has done so.
inline std::string ir_text(std::string_view text) {
  constexpr std::string_view kPrefix = "@weir.";
  std::set<std::string_view> called;
  std::set<std::string_view> declared;
  for (auto at = text.find(kPrefix); at != std::string::npos; at = text.find(kPrefix, at + 1)) {
    const std::string_view name = text.substr(at, text.find_first_of("(, \n", at) - at);
    const std::string_view line = text.substr(text.rfind('\n', at) + 1);
    const std::string_view start = line.substr(line.find_first_not_of(' '));
    (start.starts_with("declare") || start.starts_with("define") ? declared : called).insert(name);
  }
  std::string whole(text);
  for (const std::string_view name : called) {
    const std::string_view rest = name.substr(kPrefix.size());
    for (const Signature& signature : kSignatures) {
      if (declared.contains(name) || signature.name != rest.substr(0, rest.find('.'))) continue;
      const std::string parameters = replaced(std::string(signature.parameters), "SLOT",
                                              name.ends_with(".native") ? "ptr" : "REF");
      whole += detail::concat("\ndeclare ", signature.result, " ", name, "(", parameters, ")");
    }
  }
  return replaced(whole, "REF", "ptr addrspace(1)");
}

// A constant operand.
inline std::string constant_pointer(std::uint64_t bits, std::string_view type = "ptr") {
  return detail::concat("inttoptr (i64 ", static_cast<std::int64_t>(bits), " to ", type, ")");
}

}  // namespace weir::test
