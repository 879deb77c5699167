// Tiny blocks of code, and what the system, gdb and the unwinder know of them.
#pragma once

#include <elf.h>
#include <gmock/gmock.h>
#include <sys/mman.h>

#include <array>
#include <cstring>
#include <map>

#include "jit/code/code_mapper.h"
#include "jit/code/gdb_object.h"
#include "tests/support/failing_new.h"
#include "weir/code.h"
#include "weir/error.h"

// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" weir::detail::GdbList __jit_debug_descriptor;
// libgcc's search of the unwind data. It fills in three words.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" const void* _Unwind_Find_FDE(void* pc, void* bases);

namespace weir::test {

// A function that returns `number`, padded to `size_bytes`.
inline std::vector<std::uint8_t> returning(std::uint16_t number, std::size_t size_bytes = 8) {
  const std::uint64_t wide = number;
  const std::uint64_t x64 = 0xc3'00000000'b8 | wide << 8;     // mov eax, number; ret
  const std::uint64_t a64 = 0xd65f03c0'52800000 | wide << 5;  // mov w0, number; ret
  std::vector<std::uint8_t> bytes(size_bytes);
  std::memcpy(bytes.data(), kHostIsa == Isa::kX64 ? &x64 : &a64, 8);
  return bytes;
}

inline int result_of(const Code& code) { return code.entry<int()>()(); }

// A system that never grants writable code, and can be made stricter.
class StrictMapper : public detail::CodeMapper {
 public:
  Address map(std::size_t size_bytes, int protection) override {
    if (!grants(protection) || refuses_memory) return {};
    mapped_bytes += size_bytes;
    return CodeMapper::map(size_bytes, protection);
  }
  bool protect(Address start, std::size_t size_bytes, int protection) override {
    return grants(protection) && CodeMapper::protect(start, size_bytes, protection);
  }
  bool move(Address from, Address to, std::size_t size_bytes) override {
    if (refuses_moves) return false;
    mapped_bytes -= size_bytes;
    return CodeMapper::move(from, to, size_bytes);
  }
  void unmap(Address start, std::size_t size_bytes) override {
    mapped_bytes -= size_bytes;
    CodeMapper::unmap(start, size_bytes);
  }
  void synchronize_cores() override {
    ++synchronizations;
    CodeMapper::synchronize_cores();
  }

  bool refuses_code = false;
  bool refuses_memory = false;
  bool refuses_moves = false;
  std::size_t mapped_bytes = 0;
  int synchronizations = 0;

 private:
  bool grants(int protection) const {
    errno = EACCES;
    return (protection & PROT_EXEC) == 0 || (!refuses_code && (protection & PROT_WRITE) == 0);
  }
};

// Reads the list as gdb does.
inline std::map<std::uint64_t, std::string> names_known_to_gdb() {
  std::map<std::uint64_t, std::string> names;
  for (const auto* node = __jit_debug_descriptor.first; node != nullptr; node = node->next) {
    const Address file = Address::of(node->object_file);
    const auto& header = *file.as<Elf64_Ehdr>();
    const std::span sections((file + header.e_shoff).as<Elf64_Shdr>(), header.e_shnum);
    for (const Elf64_Shdr& table : sections) {
      if (table.sh_type != SHT_SYMTAB) continue;
      const std::span symbols((file + table.sh_offset).as<Elf64_Sym>(),
                              table.sh_size / sizeof(Elf64_Sym));
      for (const Elf64_Sym& symbol : symbols.subspan(1)) {
        names[symbol.st_value] =
            (file + sections[table.sh_link].sh_offset + symbol.st_name).as<char>();
      }
    }
  }
  return names;
}

inline CodeInfo with_frame(std::string name) {
  return {.size_bytes = 8,
          .ranges = {
              {.name = std::move(name), .end = 8, .frame = FrameLayout{.cfa_register = Reg(3)}}}};
}

inline bool has_unwind_data(Address pc) {
  std::array<void*, 3> bases{};
  return _Unwind_Find_FDE(pc.as<void>(), &bases) != nullptr;
}

// Fails each allocation of `action` in turn, with a `check` after each. Gives their number.
std::uint64_t fail_each_new(const auto& action, const auto& check) {
  for (std::uint64_t index = 0;; ++index) {
    try {
      const test_support::FailingNew failing(index, test_support::FailingNew::Mode::kForGood);
      action();
      return index;
    } catch (const std::bad_alloc&) {
      SCOPED_TRACE(index);
      check();
    }
  }
}

}  // namespace weir::test
