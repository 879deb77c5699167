// The slow paths that emitted code and the interpreter path call.
#pragma once

#include <cstdint>

#include "src/threads/thread_record.h"
#include "weir/type.h"
#include "weir/vm_config.h"

namespace weir::detail {

Entries heap_entries();

inline bool has_length(const Type& type) { return type.is_array() || type.has_tail(); }

// These may collect. They give a zeroed object, or null once the exhaustion callback has had its
// say. `length` is ignored unless the type has one.
Ref allocate_object(ThreadRecord& thread, const Type& type, std::uint64_t length, bool non_moving);
Ref allocate_sized_object(ThreadRecord& thread, const Type& type, std::uint64_t size_bytes);

}  // namespace weir::detail
