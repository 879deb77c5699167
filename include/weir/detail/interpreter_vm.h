// Where the interpreter path finds its constants. heap_vm.h has the faster alternatives.
#pragma once

#include <cstdint>

#include "weir/ref_codec.h"
#include "weir/value.h"
#include "weir/vm_config.h"

namespace weir::detail {

// A thread of any runtime: every constant is read from the config.
class AnyVm {
 public:
  // A Vm that can be made as this one is, and knows as much of the layout.
  using Compact = AnyVm;

  AnyVm(const VmConfig& config, Thread thread) : config_(&config), thread_(thread) {}

  Thread thread() const { return thread_; }
  const VmConfig& config() const { return *config_; }
  const Shortcuts& shortcuts() const { return config_->shortcuts_; }
  // For calls of the entries.
  const VmSpec& spec() const { return **config_; }
  // For offsets, card values and the header's form: all that has no function below.
  const VmSpec& layout() const { return **config_; }

  Barrier barrier() const { return spec().barrier; }
  const RefCodec& refs() const { return spec().refs; }
  std::uint8_t slot_shift() const { return shortcuts().slot_shift; }
  Address card_table_base() const { return spec().card_table_base; }
  std::uint64_t region_bytes() const { return shortcuts().region_bytes; }
  Address type_base() const { return spec().type_base; }

 private:
  const VmConfig* config_;
  Thread thread_;
};

}  // namespace weir::detail
