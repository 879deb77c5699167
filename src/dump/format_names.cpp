#include <array>

#include "src/dump/text.h"
#include "weir/detail/message.h"
#include "weir/detail/names.h"
#include "weir/dump.h"

namespace weir {
namespace {

constexpr std::array<std::string_view, 3> kDumpFormatNames = {"rawheap1", "rawheap2",
                                                              "heapsnapshot"};

}  // namespace

std::string_view name_of(DumpFormat format) {
  return kDumpFormatNames.at(static_cast<std::size_t>(format));
}

DumpFormat parse_dump_format(std::string_view name) {
  for (std::size_t i = 0; i < kDumpFormatNames.size(); ++i) {
    if (detail::same_name(name, kDumpFormatNames[i])) return static_cast<DumpFormat>(i);
  }
  detail::refuse("unknown dump format '", dump::printable(name),
                 "'; choose rawheap1, rawheap2 or heapsnapshot");
}

}  // namespace weir
