// gdb's JIT interface: gdb keeps a breakpoint on one function, and when that is called it reads an
// object file from a list. Both symbols are weak, so that another JIT in the program may have them.
#include "jit/code/gdb_object.h"

#include <elf.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <mutex>

#include "jit/code/byte_writer.h"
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

// Copies of Weir in one process that share the list share this too. It is taken only under a
// loader's lock, so it is free at a fork.
extern "C" {
[[gnu::weak, gnu::visibility("default")]] constinit std::mutex weir_private_gdb_lock;
}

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
  kElfSymbols,
  kElfFrames,
  kElfStrings,
  kElfCount
};

// The file is this, and then the blocks' symbols, a common entry and their frames, kSectionNames
// and their names.
struct ElfHead {
  Elf64_Ehdr file;
  std::array<Elf64_Shdr, kElfCount> sections;
  Elf64_Sym null_symbol;
};

using namespace std::string_view_literals;
constexpr std::string_view kSectionNames = "\0.text\0.symtab\0.eh_frame\0.strtab\0"sv;

constexpr std::uint32_t name_offset(std::string_view section) {
  return static_cast<std::uint32_t>(kSectionNames.find(section));
}

constexpr Elf64_Ehdr kElfHeader = {
    .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
    .e_type = ET_EXEC,
    .e_machine = kHostTraits.elf_machine,
    .e_version = EV_CURRENT,
    .e_shoff = offsetof(ElfHead, sections),
    .e_ehsize = sizeof(Elf64_Ehdr),
    .e_shentsize = sizeof(Elf64_Shdr),
    .e_shnum = kElfCount,
    .e_shstrndx = kElfStrings,
};

std::span<Elf64_Sym> symbols_in(std::vector<std::uint8_t>& elf, std::uint32_t size_bytes) {
  return {Address::of(elf.data() + sizeof(ElfHead)).as<Elf64_Sym>(),
          size_bytes / sizeof(Elf64_Sym)};
}

}  // namespace

GdbObject::~GdbObject() { withdraw(); }

GdbObject::Extents GdbObject::table_offsets() const {
  constexpr auto kHeadBytes = static_cast<std::uint32_t>(sizeof(ElfHead));
  const std::uint32_t frames = kHeadBytes + total_.symbols + UnwindTable::kCommonEntryBytes;
  return {kHeadBytes, frames,
          frames + total_.frames + static_cast<std::uint32_t>(kSectionNames.size())};
}

void GdbObject::publish() {
  std::uint64_t code_begin = UINT64_MAX;
  std::uint64_t code_end = 0;
  for (const Elf64_Sym& symbol : symbols_in(elf_, total_.symbols)) {
    code_begin = std::min(code_begin, symbol.st_value);
    code_end = std::max(code_end, symbol.st_value + symbol.st_size);
  }
  const Extents offsets = table_offsets();
  const std::uint32_t common_entry = offsets.frames - UnwindTable::kCommonEntryBytes;
  const std::uint32_t frame_bytes = UnwindTable::kCommonEntryBytes + total_.frames;
  UnwindTable::point_to_common_entry(std::span(elf_).subspan(common_entry, frame_bytes));
  ElfHead head{kElfHeader, {}, {}};
  // The code itself stays where it is.
  head.sections[kElfText] = {.sh_name = name_offset(".text"),
                             .sh_type = SHT_NOBITS,
                             .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
                             .sh_addr = code_begin,
                             .sh_size = code_end - code_begin};
  head.sections[kElfSymbols] = {.sh_name = name_offset(".symtab"),
                                .sh_type = SHT_SYMTAB,
                                .sh_offset = offsetof(ElfHead, null_symbol),
                                .sh_size = sizeof(Elf64_Sym) + total_.symbols,
                                .sh_link = kElfStrings,
                                .sh_info = 1,  // the first global symbol
                                .sh_entsize = sizeof(Elf64_Sym)};
  head.sections[kElfFrames] = {.sh_name = name_offset(".eh_frame"),
                               .sh_type = SHT_PROGBITS,
                               .sh_offset = common_entry,
                               .sh_size = frame_bytes};
  head.sections[kElfStrings] = {.sh_name = name_offset(".strtab"),
                                .sh_type = SHT_STRTAB,
                                .sh_offset = offsets.names - kSectionNames.size(),
                                .sh_size = kSectionNames.size() + total_.names};
  std::memcpy(elf_.data(), &head, sizeof head);

  const std::scoped_lock guard(weir_private_gdb_lock);
  node_ = {__jit_debug_descriptor.first, nullptr, elf_.data(), elf_.size()};
  if (node_.next != nullptr) node_.next->previous = &node_;
  __jit_debug_descriptor.first = &node_;
  tell_gdb(GdbAction::kRegister, node_);
}

void GdbObject::withdraw() {
  if (blocks_.empty()) return;
  const std::scoped_lock guard(weir_private_gdb_lock);
  (node_.previous != nullptr ? node_.previous->next : __jit_debug_descriptor.first) = node_.next;
  if (node_.next != nullptr) node_.next->previous = node_.previous;
  tell_gdb(GdbAction::kUnregister, node_);
}

void GdbObject::add(std::span<const CodeSymbol> symbols, const UnwindTable& table) {
  ByteWriter common_entry;
  UnwindTable::put_common_entry(common_entry);
  ByteWriter frames;
  table.put_range_entries(frames);
  ByteWriter entries;
  ByteWriter names;
  for (const CodeSymbol& symbol : symbols) {
    const auto name =
        static_cast<std::uint32_t>(kSectionNames.size()) + total_.names + names.size();
    entries.put(Elf64_Sym{.st_name = name,
                          .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
                          .st_shndx = kElfText,
                          .st_value = symbol.start.bits(),
                          .st_size = symbol.size_bytes});
    names.put_string(symbol.name);
  }
  const Extents added{entries.size(), frames.size(), names.size()};

  // With no spare capacity, since most files will never grow again.
  const Extents offsets = table_offsets();
  std::vector<std::uint8_t> longer;
  longer.reserve(offsets.names + total_.names + added.symbols + added.frames + added.names);
  blocks_.reserve(blocks_.size() + 1);
  longer.resize(offsets.symbols);
  const auto append = [&](const auto& bytes) {
    longer.insert(longer.end(), bytes.begin(), bytes.end());
  };
  const auto append_old = [&](std::uint32_t offset, std::uint32_t size_bytes) {
    if (size_bytes != 0) append(std::span(elf_).subspan(offset, size_bytes));
  };
  append_old(offsets.symbols, total_.symbols);
  append(entries.view());
  append(common_entry.view());
  append_old(offsets.frames, total_.frames);
  append(frames.view());
  append(kSectionNames);
  append_old(offsets.names, total_.names);
  append(names.view());

  withdraw();
  elf_ = std::move(longer);
  blocks_.push_back(added);
  total_ = {total_.symbols + added.symbols, total_.frames + added.frames,
            total_.names + added.names};
  publish();
}

void GdbObject::remove(Address start) noexcept {
  Extents at = table_offsets();
  auto block = blocks_.begin();
  for (; block != blocks_.end(); ++block) {
    if (Address::of(&elf_[at.symbols]).as<Elf64_Sym>()->st_value == start.bits()) break;
    at = {at.symbols + block->symbols, at.frames + block->frames, at.names + block->names};
  }
  if (block == blocks_.end()) return;

  withdraw();
  const Extents removed = *block;
  blocks_.erase(block);
  total_ = {total_.symbols - removed.symbols, total_.frames - removed.frames,
            total_.names - removed.names};
  if (blocks_.empty()) {
    elf_ = std::vector<std::uint8_t>();
    return;
  }
  const auto erase = [&](std::uint32_t offset, std::uint32_t size_bytes) {
    elf_.erase(elf_.begin() + offset, elf_.begin() + offset + size_bytes);
  };
  erase(at.names, removed.names);
  erase(at.frames, removed.frames);
  erase(at.symbols, removed.symbols);
  const std::size_t first_later = (at.symbols - sizeof(ElfHead)) / sizeof(Elf64_Sym);
  for (Elf64_Sym& later : symbols_in(elf_, total_.symbols).subspan(first_later))
    later.st_name -= removed.names;
  publish();
}

}  // namespace weir::detail
