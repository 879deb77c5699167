// Both libraries define __register_frame, but libgcc's takes a section and LLVM's takes one FDE. So
// each is called by a name that only it gives a meaning.
#include "jit/code/unwinders.h"

#include <dlfcn.h>

#include <utility>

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

}  // namespace weir::detail
