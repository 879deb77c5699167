// Between the C API's types and the C++ ones, and from exceptions to status codes.
#pragma once

#include <pthread.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "weir/code.h"
#include "weir/detail/message.h"
#include "weir/heap.h"
#include "weir/stack.h"
#include "weir/weir.h"

struct weir_config {
  explicit weir_config(const weir::VmConfig& vm, weir::CodeSpace* shared = nullptr)
      : config(vm), json(vm.to_json()), space(shared) {}

  weir::VmConfig config;
  std::string json;
  weir::CodeSpace* space;  // whose thunks its fragments call, if any
};

struct weir_heap {
  explicit weir_heap(weir::HeapOptions options);

  weir::Heap heap;  // first, for weir_thread_heap
  weir_config config;
};

struct weir_registration {
  std::shared_ptr<void> kept = {};  // a listener, or an .eh_frame's registration; it goes last
  weir::Registration registration;
  weir::Code unwind_data = {};  // of code whose placements or layouts were given
};

struct weir_constants {
  explicit weir_constants(weir::Heap& owner) : heap(owner), pool(owner) {}

  weir::Heap& heap;
  weir::ConstantPool pool;
};

namespace weir::capi {

// Sets this thread's weir_last_error().
weir_status report(weir_status status, const char* message) noexcept;
// The status of the exception that is being handled. The unwinding of a thread that is cancelled
// or exits is no exception, and goes on.
weir_status report_current_exception();
[[noreturn]] void abort_for_current_exception(const char* function);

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

// Runs the body of a function that cannot fail, and has no way to say that it did. To go on after
// half a barrier, say, would corrupt the heap.
decltype(auto) infallible(const char* function, const auto& body) {
  try {
    return body();
  } catch (...) {
    abort_for_current_exception(function);
  }
}

// Puts pthread_cancel off for a scope that may wait. Acting on it there would leave a pause half
// done, or unwind a destructor.
class Uncancellable {
 public:
  Uncancellable() { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before_); }
  Uncancellable(const Uncancellable&) = delete;
  Uncancellable& operator=(const Uncancellable&) = delete;
  ~Uncancellable() { pthread_setcancelstate(before_, nullptr); }

 private:
  int before_ = PTHREAD_CANCEL_ENABLE;
};

// As guarded, for a body that may wait or write a file.
weir_status guarded_wait(const auto& body) {
  const Uncancellable uncancellable;
  return guarded(body);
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

// A short name with a NUL after it, for a callback. A pause may not allocate.
class Terminated {
 public:
  explicit Terminated(std::string_view name) { name.copy(letters_.data(), letters_.size() - 1); }
  const char* c_str() const { return letters_.data(); }

 private:
  std::array<char, 64> letters_{};
};

inline std::uint32_t saturated(std::uint64_t number) {
  return static_cast<std::uint32_t>(std::min<std::uint64_t>(number, UINT32_MAX));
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

// Fills in as much of the caller's struct as its release has.
template <class T>
void give(T all, T* result, const char* name) {
  all.struct_size = current(result, name).struct_size;
  std::memcpy(result, &all, std::min(all.struct_size, sizeof all));
}

inline Mutator& mutator_of(weir_thread* thread) { return Mutator::of(Thread(Address::of(thread))); }
inline weir_thread* to_c(const Mutator& mutator) {
  return mutator.thread().address().as<weir_thread>();
}

inline Ref from_c(weir_ref object) { return Ref(Address::of(object)); }
inline weir_ref to_c(Ref object) { return object.address().as<weir_object>(); }

inline const Type* from_c(const weir_type* type) { return reinterpret_cast<const Type*>(type); }
inline const weir_type* to_c(const Type& type) { return reinterpret_cast<const weir_type*>(&type); }

inline weir_visitor* to_c(SlotVisitor& visitor) {
  return reinterpret_cast<weir_visitor*>(&visitor);
}

inline Stack* from_c(weir_stack* stack) { return reinterpret_cast<Stack*>(stack); }
inline const Stack* from_c(const weir_stack* stack) {
  return reinterpret_cast<const Stack*>(stack);
}
inline weir_stack* to_c(Stack& stack) { return reinterpret_cast<weir_stack*>(&stack); }

// For a function that gives a new object, or null if the heap is exhausted.
weir_status allocating(weir_thread* thread, weir_ref* object, const auto& allocate) {
  return guarded([&] {
    output(object, "the result");
    *object = to_c(allocate(mutator_of(required(thread, "thread"))));
    return *object != nullptr ? WEIR_OK : report(WEIR_EXHAUSTED, "the heap is exhausted");
  });
}

// For a function that has the heap know of something.
weir_status registering(weir_heap* heap, weir_registration** registration, const auto& add) {
  return guarded([&] {
    weir_registration*& result = output(registration, "registration");
    result = new weir_registration{.registration = add(required(heap, "heap")->heap)};
  });
}

// A value that is to be kept, where a stray pointer would only show in a later collection.
inline Value own_value(const Heap& heap, weir_value value, const char* name) {
  const Ref object = heap.config()->refs.unbox(Value(value));
  if (object && !heap.contains(object.address()))
    detail::refuse(name, "'s object is not in this heap");
  return Value(value);
}

// `config` is that of a Weir heap, whose descriptors lie in one table by their ids.
inline void check_own(const VmConfig& config, const Type& type) {
  const Address expected = config->type_base + (std::uint64_t{type.id()} << config->type_shift);
  if (type.info().descriptor != expected) {
    detail::refuse("the type '", type.name(), "' belongs to another heap");
  }
}

// Whether the config came from a heap of this library, perhaps by way of JSON.
bool is_of_a_heap(const VmConfig& config);

inline SlotKind slot_kind(std::uint32_t kind) {
  if (kind > WEIR_SLOT_VALUE) detail::refuse("the slot kind ", kind, " is no WEIR_SLOT_ constant");
  return static_cast<SlotKind>(kind);
}

// For the functions that have no status to give.
inline Slot to_slot(weir_slot slot) {
  if (slot.kind > WEIR_SLOT_VALUE) {
    detail::fatal("a weir_slot has the kind ", slot.kind, "; was it initialised?");
  }
  return {Address::of(slot.address), static_cast<SlotKind>(slot.kind)};
}

// `location` is no WEIR_INCOMING, whose place depends on the frame.
inline Location from_c(weir_location location) {
  if (location.reg == WEIR_ON_STACK) return Location::stack(location.stack_offset);
  return Reg(static_cast<std::uint32_t>(location.reg));
}

}  // namespace weir::capi
