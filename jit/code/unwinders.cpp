// Both libraries define __register_frame, but libgcc's takes a section and LLVM's takes one FDE. So
// each is called by a name that only it gives a meaning.
#include "jit/code/unwinders.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "jit/code/loader_lock.h"
#include "weir/detail/message.h"

// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {
[[gnu::weak]] void __unw_add_dynamic_fde(void* fde);
[[gnu::weak]] void __unw_remove_dynamic_fde(void* fde);
// Both have this search. It fills in three words.
const void* _Unwind_Find_FDE(const void* pc, void* bases);
}
// NOLINTEND(bugprone-reserved-identifier)

namespace weir::detail {
namespace {

using FdeFunction = void (*)(void* fde);

// Null without LLVM's libunwind.
constinit FdeFunction llvm_add_fde = __unw_add_dynamic_fde;
constinit FdeFunction llvm_remove_fde = __unw_remove_dynamic_fde;

// A linker may settle a weak reference as null, though the library is preloaded or comes with
// another. This runs before the program's constructors, which may load code.
[[gnu::constructor(101)]] void find_llvm_libunwind() {
  if (llvm_add_fde != nullptr) return;
  llvm_add_fde = reinterpret_cast<FdeFunction>(dlsym(RTLD_DEFAULT, "__unw_add_dynamic_fde"));
  llvm_remove_fde = reinterpret_cast<FdeFunction>(dlsym(RTLD_DEFAULT, "__unw_remove_dynamic_fde"));
  dlerror();  // the program must not find this error later
}

// An entry starts with the length of the rest. Then comes 0 in a common entry (CIE), and in a
// range's (FDE) the distance back to its common entry.
std::vector<void*> range_entries_of(std::span<const std::uint8_t> section) {
  const auto word_at = [&](std::size_t offset) {
    if (offset + 4 > section.size())
      refuse("the .eh_frame section is cut short, or does not end with four bytes of 0");
    std::uint32_t word = 0;
    std::memcpy(&word, &section[offset], sizeof word);
    return word;
  };
  std::vector<std::size_t> common_entries;
  std::vector<void*> range_entries;
  for (std::size_t at = 0; word_at(at) != 0; at += std::size_t{4} + word_at(at)) {
    if (word_at(at + 4) == 0) {
      common_entries.push_back(at);
    } else if (std::ranges::binary_search(common_entries, at + 4 - word_at(at + 4))) {
      range_entries.push_back(Address::of(&section[at]).as<void>());
    } else {
      refuse("the FDE at offset ", at, " of the .eh_frame section points to no CIE");
    }
  }
  if (range_entries.empty()) refuse("the .eh_frame section has no FDE");
  return range_entries;
}

}  // namespace

bool has_unwind_data(Address pc) {
  std::array<void*, 3> bases{};
  return _Unwind_Find_FDE(pc.as<void>(), &bases) != nullptr;
}

void add_to_llvm_libunwind(const UnwindTable& table) {
  if (llvm_add_fde != nullptr) table.for_each_range_entry(llvm_add_fde);
}

void remove_from_llvm_libunwind(const UnwindTable& table) {
  if (llvm_remove_fde != nullptr) table.for_each_range_entry(llvm_remove_fde);
}

FrameRegistration::FrameRegistration(UnwindTable table) : table_(std::move(table)) {
  __register_frame_info(table_.section(), &record_);
  add_to_llvm_libunwind(table_);
}

FrameRegistration::~FrameRegistration() {
  remove_from_llvm_libunwind(table_);
  __deregister_frame_info(table_.section());
}

ForeignFrames::ForeignFrames(std::span<const std::uint8_t> section)
    : section_(section.data()), range_entries_(range_entries_of(section)) {
  const auto lock = lock_loader();
  __register_frame_info(section_, &record_);
  if (llvm_add_fde != nullptr) std::ranges::for_each(range_entries_, llvm_add_fde);
}

ForeignFrames::~ForeignFrames() {
  const auto lock = lock_loader();
  if (llvm_remove_fde != nullptr) std::ranges::for_each(range_entries_, llvm_remove_fde);
  __deregister_frame_info(section_);
}

}  // namespace weir::detail
