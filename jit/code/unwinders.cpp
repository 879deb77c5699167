// Both libraries define __register_frame, but libgcc's takes a section and LLVM's takes one FDE. So
// each is called by a name that only it gives a meaning.
#include "jit/code/unwinders.h"

#include <dlfcn.h>

#include <cstring>

#include "jit/code/loader_lock.h"

// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {
// libgcc's. They take the caller's record, so no malloc can fail in them. LLVM's do nothing.
void __register_frame_info(const void* section, void* record);
void* __deregister_frame_info(const void* section);
// LLVM's.
[[gnu::weak]] void __unw_add_dynamic_fde(const void* fde);
[[gnu::weak]] void __unw_remove_dynamic_fde(const void* fde);
}
// NOLINTEND(bugprone-reserved-identifier)

namespace weir::detail {
namespace {

using FdeFunction = void (*)(const void* fde);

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

// An entry starts with the length of the rest, and then a word that is 0 for a CIE.
void for_each_fde(const std::uint8_t* entry, FdeFunction function) {
  if (function == nullptr) return;
  const auto word_at = [](const std::uint8_t* place) {
    std::uint32_t word = 0;
    std::memcpy(&word, place, sizeof word);
    return word;
  };
  for (; word_at(entry) != 0; entry += 4 + word_at(entry)) {
    if (word_at(entry + 4) != 0) function(entry);
  }
}

}  // namespace

FrameRegistration::FrameRegistration(std::span<const std::uint8_t> section)
    : section_(section.empty() ? nullptr : section.data()) {
  if (section_ == nullptr) return;
  const auto lock = lock_loader();
  __register_frame_info(section_, &libgcc_record_);
  for_each_fde(section_, llvm_add_fde);
}

FrameRegistration::~FrameRegistration() {
  if (section_ == nullptr) return;
  const auto lock = lock_loader();
  for_each_fde(section_, llvm_remove_fde);
  __deregister_frame_info(section_);
}

}  // namespace weir::detail
