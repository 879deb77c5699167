// Between the C API's types and the C++ ones, and from exceptions to status codes.
#pragma once

#include <algorithm>
#include <cstring>
#include <optional>
#include <span>
#include <string>

#include "weir/detail/message.h"
#include "weir/heap.h"
#include "weir/weir.h"

struct weir_config {
  explicit weir_config(const weir::VmConfig& vm) : config(vm), json(vm.to_json()) {}

  weir::VmConfig config;
  std::string json;
};

struct weir_heap {
  explicit weir_heap(weir::HeapOptions options) : heap(std::move(options)), config(heap.config()) {}

  weir::Heap heap;
  weir_config config;
};

struct weir_registration {
  weir::Registration registration;
};

namespace weir::capi {

// Sets this thread's weir_last_error().
weir_status report(weir_status status, const char* message) noexcept;
// The status of the exception that is being handled.
weir_status report_current_exception();

// Runs `body`, which may give a status of its own.
weir_status guarded(const auto& body) {
  try {
    if constexpr (std::is_void_v<decltype(body())>) {
      body();
      return WEIR_OK;
    } else {
      return body();
    }
  } catch (...) {
    return report_current_exception();
  }
}

template <class T>
T* required(T* pointer, const char* name) {
  if (pointer == nullptr) detail::refuse(name, " is NULL");
  return pointer;
}

// An out-parameter, which is NULL unless the call succeeds.
template <class T>
T*& output(T** pointer, const char* name) {
  return *required(pointer, name) = nullptr;
}

template <class T>
std::span<const T> list(const T* first, std::size_t count, const char* name) {
  return {count == 0 ? first : required(first, name), count};
}

// A struct of any release, as this one's. A later one must not set members that this one lacks.
template <class T>
T current(const T* given, const char* name) {
  const std::size_t size = required(given, name)->struct_size;
  if (size < sizeof(std::size_t) || size > 4096) {
    detail::refuse(name, "->struct_size is ", size, "; start from the struct's _INIT macro");
  }
  const std::span bytes(reinterpret_cast<const unsigned char*>(given), size);
  const std::size_t known = std::min(size, sizeof(T));
  if (std::ranges::any_of(bytes.subspan(known), [](unsigned char byte) { return byte != 0; })) {
    detail::refuse(name, " sets members that this version of the library lacks");
  }
  T result{};
  std::memcpy(&result, given, known);
  return result;
}

inline Mutator& mutator_of(weir_thread* thread) { return Mutator::of(Thread(Address::of(thread))); }
inline weir_thread* to_c(const Mutator& mutator) {
  return mutator.thread().address().as<weir_thread>();
}

inline Ref from_c(weir_ref object) { return Ref(Address::of(object)); }
inline weir_ref to_c(Ref object) { return object.address().as<weir_object>(); }

inline const Type* from_c(const weir_type* type) { return reinterpret_cast<const Type*>(type); }
inline const weir_type* to_c(const Type& type) { return reinterpret_cast<const weir_type*>(&type); }

inline SlotKind slot_kind(std::uint32_t kind) {
  if (kind > WEIR_SLOT_VALUE) detail::refuse("the slot kind ", kind, " is no WEIR_SLOT_ constant");
  return static_cast<SlotKind>(kind);
}

}  // namespace weir::capi
