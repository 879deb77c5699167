// gdb's JIT interface: gdb keeps a breakpoint on one function, and when that is called it reads an
// object file from a list. Both symbols are weak, so that another JIT in the program may have them.
#include <elf.h>

#include <array>

#include "jit/code/byte_writer.h"
#include "jit/code/loader_lock.h"
#include "jit/code/symbols.h"
#include "weir/detail/isa_traits.h"

namespace weir::detail {

// NOLINTBEGIN(bugprone-reserved-identifier): gdb looks for these names.
extern "C" {
[[gnu::weak, gnu::visibility("default")]] constinit GdbList __jit_debug_descriptor;
[[gnu::weak, gnu::visibility("default"), gnu::noinline]] void __jit_debug_register_code() {
  asm volatile("" ::: "memory");
}
}
// NOLINTEND(bugprone-reserved-identifier)

namespace {

void tell_gdb(GdbAction action, GdbListNode& node) {
  __jit_debug_descriptor.action = action;
  __jit_debug_descriptor.subject = &node;
  __jit_debug_register_code();
}

// The sections of the object file. One string table names both sections and symbols.
enum ElfSection : std::uint16_t {
  kElfNull,
  kElfText,
  kElfFrames,
  kElfSymbols,
  kElfStrings,
  kElfCount
};

Elf64_Ehdr elf_header(std::uint32_t section_table_offset) {
  return {
      .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
      .e_type = ET_EXEC,
      .e_machine = kHostTraits.elf_machine,
      .e_version = EV_CURRENT,
      .e_shoff = section_table_offset,
      .e_ehsize = sizeof(Elf64_Ehdr),
      .e_shentsize = sizeof(Elf64_Shdr),
      .e_shnum = kElfCount,
      .e_shstrndx = kElfStrings,
  };
}

std::vector<std::uint8_t> build_elf(std::span<const CodeSymbol> symbols,
                                    std::span<const std::uint8_t> eh_frame) {
  ByteWriter out;
  std::string strings(1, '\0');
  const auto intern = [&](std::string_view name) {
    const auto offset = static_cast<std::uint32_t>(strings.size());
    strings.append(name).push_back('\0');
    return offset;
  };
  std::array<Elf64_Shdr, kElfCount> sections{};
  out.put(Elf64_Ehdr{});

  // The code itself stays where it is.
  const Address start = symbols.front().start;
  sections[kElfText] = {.sh_name = intern(".text"),
                        .sh_type = SHT_NOBITS,
                        .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
                        .sh_addr = start.bits(),
                        .sh_size = symbols.back().start + symbols.back().size_bytes - start};

  sections[kElfFrames] = {.sh_name = intern(".eh_frame"),
                          .sh_type = SHT_PROGBITS,
                          .sh_offset = out.size(),
                          .sh_size = eh_frame.size()};
  out.put_bytes(eh_frame.data(), eh_frame.size());
  out.align();

  sections[kElfSymbols] = {.sh_name = intern(".symtab"),
                           .sh_type = SHT_SYMTAB,
                           .sh_offset = out.size(),
                           .sh_size = (1 + symbols.size()) * sizeof(Elf64_Sym),
                           .sh_link = kElfStrings,
                           .sh_info = 1,  // the first global symbol
                           .sh_entsize = sizeof(Elf64_Sym)};
  out.put(Elf64_Sym{});
  for (const CodeSymbol& symbol : symbols) {
    out.put(Elf64_Sym{.st_name = intern(symbol.name),
                      .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
                      .st_shndx = kElfText,
                      .st_value = symbol.start.bits(),
                      .st_size = symbol.size_bytes});
  }

  const std::uint32_t name = intern(".strtab");
  sections[kElfStrings] = {
      .sh_name = name, .sh_type = SHT_STRTAB, .sh_offset = out.size(), .sh_size = strings.size()};
  out.put_bytes(strings.data(), strings.size());
  out.align();

  out.overwrite(0, elf_header(out.size()));
  out.put(sections);
  return out.bytes();
}

}  // namespace

GdbObject::GdbObject(std::span<const CodeSymbol> symbols, std::span<const std::uint8_t> eh_frame)
    : elf_(build_elf(symbols, eh_frame)),
      node_{.object_file = elf_.data(), .size_bytes = elf_.size()} {
  const auto lock = lock_loader();
  node_.next = __jit_debug_descriptor.first;
  if (node_.next != nullptr) node_.next->previous = &node_;
  __jit_debug_descriptor.first = &node_;
  tell_gdb(GdbAction::kRegister, node_);
}

GdbObject::~GdbObject() {
  const auto lock = lock_loader();
  (node_.previous != nullptr ? node_.previous->next : __jit_debug_descriptor.first) = node_.next;
  if (node_.next != nullptr) node_.next->previous = node_.previous;
  tell_gdb(GdbAction::kUnregister, node_);
}

}  // namespace weir::detail
