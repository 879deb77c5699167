// The interpreter path's calls of the runtime's entries. They take no pointer to the caller's view,
// so that can stay in registers.
#pragma once

#include <cstdint>

#include "weir/layout.h"
#include "weir/value.h"
#include "weir/vm_config.h"

namespace weir::detail {

[[gnu::cold]] void call_satb_queue_full(const VmSpec& spec, Thread thread, Ref object);
[[gnu::cold]] void call_card_queue_full(const VmSpec& spec, Thread thread, Address card);
[[gnu::cold]] std::uint64_t call_object_size(const VmSpec& spec, Thread thread, Ref object);
[[gnu::cold]] Ref call_allocate_instance(const VmSpec& spec, Thread thread, const TypeInfo& type);
[[gnu::cold]] Ref call_allocate_array(const VmSpec& spec, Thread thread, const TypeInfo& type,
                                      std::uint64_t length);
[[gnu::cold]] Ref call_clone(const VmSpec& spec, Thread thread, Ref object);
[[gnu::cold]] void call_safepoint(const VmSpec& spec, Thread thread);

[[noreturn, gnu::cold]] void refuse_plain_field(std::int32_t offset);

}  // namespace weir::detail
