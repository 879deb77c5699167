// Where the interpreter path finds its constants. heap_vm.h has the two faster alternatives.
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

  AnyVm(const VmSpec& spec, Thread thread) : spec_(&spec), thread_(thread) {}

  Thread thread() const { return thread_; }
  // For calls of the entries.
  const VmSpec& spec() const { return *spec_; }
  // For offsets, card values and the header's form: all that has no function below.
  const VmSpec& layout() const { return *spec_; }

  Barrier barrier() const { return spec_->barrier; }
  const RefCodec& refs() const { return spec_->refs; }
  std::uint8_t slot_shift() const { return spec_->refs.slot_shift(); }
  Address card_table_base() const { return spec_->card_table_base; }
  std::uint64_t region_bytes() const { return std::uint64_t{1} << spec_->region_shift; }
  Address type_base() const { return spec_->type_base; }

 private:
  const VmSpec* spec_;
  Thread thread_;
};

}  // namespace weir::detail
