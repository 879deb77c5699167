#include "jit/asmjit/encoder.h"

#include <algorithm>

#include "jit/asmjit/x64_encoder.h"
#include "weir/asmjit.h"

namespace weir {
namespace detail {
namespace {

constexpr const char* kReachHint =
    "a branch may be out of reach; on AArch64, flush cold paths within 1 MiB or set far_branches";

std::unique_ptr<Backend> backend_for(asmjit::BaseAssembler& assembler, bool far_branches) {
  if (assembler.code() == nullptr) refuse("the assembler is not attached to a CodeHolder");
  if (assembler.arch() == asmjit::Arch::kX64) {
    return make_x64_backend(assembler);
  }
  if (assembler.arch() == asmjit::Arch::kAArch64) {
    return a64::make_backend(std::make_unique<AsmjitA64Encoder>(assembler), far_branches);
  }
  refuse("the assembler's architecture is neither x86-64 nor AArch64");
}

}  // namespace

std::optional<std::uint32_t> offset_in(const asmjit::CodeHolder& code, Label label) {
  if (!code.WEIR_ASMJIT(isLabelBound, is_label_bound)(to_asmjit(label))) return std::nullopt;
  return static_cast<std::uint32_t>(
      code.WEIR_ASMJIT(labelOffsetFromBase, label_offset_from_base)(to_asmjit(label)));
}

void bind_in(asmjit::BaseEmitter& emitter, Label label) {
  const asmjit::Error error = emitter.bind(to_asmjit(label));
  if (compat::failed(error)) refuse("asmjit: ", compat::describe(error), " (", kReachHint, ")");
}

std::uint32_t seal_code(asmjit::CodeHolder& code) {
  check(code.flatten());
  check(compat::resolve_fixups(code));
  if (compat::has_unresolved_fixups(code)) {
    refuse("a label is used but not bound, or ", kReachHint);
  }
  const std::size_t size = code.WEIR_ASMJIT(codeSize, code_size)();
  if (size > INT32_MAX) refuse("the code is larger than 2 GiB");
  return static_cast<std::uint32_t>(size);
}

void copy_code(asmjit::CodeHolder& code, std::span<std::uint8_t> bytes, Address start) {
  if (start) {
    check(code.WEIR_ASMJIT(relocateToBase, relocate_to_base)(start.bits()));
  } else if (code.WEIR_ASMJIT(hasRelocEntries, has_reloc_entries)()) {
    refuse("the code has absolute addresses, so it cannot run anywhere; use finish()");
  }
  std::ranges::fill(bytes, 0);
  check(code.WEIR_ASMJIT(copyFlattenedData, copy_flattened_data)(bytes.data(), bytes.size()));
}

}  // namespace detail

AsmjitEmitter::AsmjitEmitter(asmjit::BaseAssembler& assembler, const VmConfig& config,
                             const EmitterOptions& options)
    : Emitter(detail::backend_for(assembler, options.far_branches), config, options) {}

}  // namespace weir
