// What the interpreter and the JIT share: the heap, its types, and the calling convention.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "failure.h"
#include "value.h"
#include "weir/heap.h"

namespace scheme {

struct Node;
struct Procedure;

inline constexpr std::uint64_t kMaxArguments = 1 << 16;
// The word of the thread that holds the running stack's limit.
inline constexpr std::uint32_t kStackLimitWord = 0;

// The call that is about to start. Every caller fills it in and every callee reads it, so
// interpreted, compiled and primitive procedures can call and tail-call each other. The callee and
// the first `count` arguments are roots.
struct Call {
  const Node* node = nullptr;  // in the caller's Program, which Loader::free_dead may free
  Value callee;
  std::uint64_t count = 0;
  std::array<Value, kMaxArguments> arguments;
};

struct Types {
  explicit Types(weir::Heap& heap);

  const weir::Type& pair;
  const weir::Type& closure;
  const weir::Type& vector;
  const weir::Type& string;
  weir::Field car;
  weir::Field cdr;
};

// Belongs to the thread that made it.
class Runtime {
 public:
  // The program may use `stack_bytes` of the native stack, from the caller's frame down.
  Runtime(weir::HeapOptions options, std::uint64_t stack_bytes);

  weir::Heap& heap() { return heap_; }
  weir::Mutator& mutator() { return mutator_; }
  const weir::Mutator& mutator() const { return mutator_; }
  const Types& types() const { return types_; }
  Call& call() { return *call_; }

  // ---- These may collect: they keep their own arguments up to date, and make every other Value
  // stale that is not in a root. They throw a Failure if the heap is exhausted.

  Value cons(Value car, Value cdr);
  Value make_vector(std::uint64_t length, Value fill);
  Value make_string(const std::string& text);
  // Its captured values are 0. The caller keeps the procedure's Program alive.
  Value make_closure(Procedure& procedure);
  // Replaces the call's arguments from `first` on with one list of them.
  void gather_rest(std::uint64_t first);

  // ---- These do not collect, and do not check tags or bounds.

  Value car(Value pair) const { return mutator_.load(object_of(pair), types_.car); }
  Value cdr(Value pair) const { return mutator_.load(object_of(pair), types_.cdr); }
  void set_car(Value pair, Value car) { mutator_.store(object_of(pair), types_.car, car); }
  void set_cdr(Value pair, Value cdr) { mutator_.store(object_of(pair), types_.cdr, cdr); }

  std::uint64_t length(Value array) const { return mutator_.array_length(object_of(array)); }
  weir::Slot element(Value array, std::uint64_t index) const {
    return mutator_.element(object_of(array), index);
  }
  weir::Slot captured(Value closure, std::uint64_t index) const {
    return element(closure, 1 + index);
  }
  Procedure& procedure_of(Value closure) const {
    return *weir::Address(mutator_.load(element(closure, 0)).bits()).as<Procedure>();
  }

  bool is_coroutine(Value value) const;
  bool is_procedure(Value value) const {
    return tag_of(value) == Tag::kClosure && !is_coroutine(value);
  }

  Value constant(const Node& node) const;

  Value intern(const std::string& name);
  // A copy of a string's bytes, which may move, or a symbol's name.
  std::string text_of(Value value) const;

  // ---- Limits

  weir::Address stack_limit() const {
    return weir::Address(stack_limit_.load(std::memory_order_relaxed));
  }
  void set_stack_limit(weir::Address limit) {
    stack_limit_.store(limit.bits(), std::memory_order_relaxed);
  }
  void check_stack() const {
    if (weir::Address::of(__builtin_frame_address(0)) < stack_limit()) fail_stack_overflow();
  }
  [[noreturn]] static void fail_stack_overflow();
  [[noreturn]] static void fail_out_of_memory();

 private:
  weir::Heap heap_;
  weir::Mutator mutator_;
  Types types_;
  std::unique_ptr<Call> call_;
  weir::Registration call_roots_;
  std::atomic<std::uint64_t>& stack_limit_;
  std::vector<std::string> symbol_names_;
  std::unordered_map<std::string, Value> symbols_;
};

// Names a C++ variable as a slot, to report it as a root.
inline weir::Slot slot_of(Value& variable) {
  return {weir::Address::of(&variable), weir::SlotKind::kValue};
}

}  // namespace scheme
