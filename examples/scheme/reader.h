// From text to nested lists. They are plain C++ data, so the reader needs no heap.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "failure.h"
#include "value.h"

namespace scheme {

inline constexpr int kMaxNesting = 1000;
inline constexpr std::size_t kMaxSourceBytes = 16 << 20;

struct Datum {
  enum class Kind : std::uint8_t { kImmediate, kSymbol, kString, kList, kDottedList, kVector };

  Kind kind = Kind::kImmediate;
  Site site;
  Value immediate = {};           // a fixnum or a boolean
  std::string text = {};          // of a symbol or a string
  std::vector<Datum> items = {};  // the last item of a dotted list is its tail

  bool is_symbol(std::string_view name) const { return kind == Kind::kSymbol && text == name; }
};

// `file` names the text in messages, and must outlive the result. Throws BadInput.
std::vector<Datum> read_all(std::string_view file, std::string_view text);
std::vector<Datum> read_file(const std::string& file);

}  // namespace scheme
