// What the checker expects of each entry of the runtime.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "stubs/backend.h"
#include "verify/sandbox/machine.h"
#include "weir/vm_config.h"

namespace weir::testing {

using detail::EntryId;

struct EntryInfo {
  const char* name;
  Entry Entries::* entry;
  std::uint8_t argument_count;  // besides the thread
  bool is_optional;             // code is emitted without it too
  bool may_collect;
};

// In the order of EntryId, as are the Machine's gates that stand in for them.
inline constexpr std::array<EntryInfo, Harness::kGateCount> kEntryInfos{{
    {"satb_queue_full", &Entries::satb_queue_full, 1, false, false},
    {"card_queue_full", &Entries::card_queue_full, 1, false, false},
    {"object_size", &Entries::object_size, 1, true, false},
    {"is_fresh", &Entries::is_fresh, 1, true, false},
    {"fail", &Entries::fail, 1, true, false},
    {"allocate_instance", &Entries::allocate_instance, 1, false, true},
    {"allocate_array", &Entries::allocate_array, 2, false, true},
    {"clone", &Entries::clone, 1, false, true},
    {"safepoint", &Entries::safepoint, 0, false, true},
}};
constexpr const EntryInfo& info_of(EntryId entry) {
  return kEntryInfos[static_cast<std::size_t>(entry)];
}

}  // namespace weir::testing
