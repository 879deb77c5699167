#include "jit/host/owning_emitter.h"

#include "weir/xbyak.h"

namespace weir::detail {
namespace {

// In a buffer of ours, xbyak maps and protects nothing.
struct XbyakBuffer {
  explicit XbyakBuffer(std::size_t capacity_bytes)
      : storage(std::make_unique_for_overwrite<std::uint8_t[]>(capacity_bytes)),
        generator(capacity_bytes, storage.get()) {}

  std::unique_ptr<std::uint8_t[]> storage;
  Xbyak::CodeGenerator generator;
};

// The buffer is the first base, so it outlives the emitter.
struct OwningXbyakEmitter final : XbyakBuffer, XbyakEmitter {
  OwningXbyakEmitter(const VmConfig& config, const EmitterOptions& options,
                     std::size_t capacity_bytes)
      : XbyakBuffer(capacity_bytes), XbyakEmitter(generator, config, options) {}
};

}  // namespace

std::unique_ptr<Emitter> make_xbyak_emitter(const VmConfig& config, const EmitterOptions& options,
                                            std::size_t capacity_bytes) {
  return std::make_unique<OwningXbyakEmitter>(config, options, capacity_bytes);
}

}  // namespace weir::detail
