// The statements of a random program that have loops or calls.
#include <algorithm>

#include "tests/llvm/random_writer.h"

namespace weir::test {

// ---- Ranges

Step FunctionWriter::bulk() {
  const Variable to = any_of(Sort::kArray);
  const Variable from = any_of(Sort::kArray);
  const std::string target = object_in(to);
  const std::string source = object_in(from);
  const Term<std::uint64_t> first = index_into(to, target);
  const std::string room = define("sub i64 ", length_of(target), ", ", first.ssa);
  const std::string count =
      define("call i64 @llvm.umin.i64(i64 ", room, ", i64 ", length_of(source), ")");
  const std::string slots = element(target, first.ssa);
  const bool fills = random_.one_in(3);
  const Term<ModelValue> value = some_value();
  fills ? line("call void @weir.fill_slots(REF ", slots, ", i64 ", count, ", REF ", value.ssa, ")")
        : line("call void @weir.copy_slots(REF ", slots, ", REF ", element(source, "0"), ", i64 ",
               count, ")");
  return [=](ModelFrame& f) {
    const std::vector<ModelValue> copied = f[from].object->slots;
    std::vector<ModelValue>& changed = f[to].object->slots;
    for (std::size_t i = 0, at = first.of(f); at < changed.size() && i < copied.size(); i++, at++)
      changed[at] = fills ? value.of(f) : copied[i];
  };
}

// LLVM makes vectors of this, or would make a memcpy.
Step FunctionWriter::copy_loop() {
  const Variable to = any_of(Sort::kArray);
  const Variable from = any_of(Sort::kArray);
  const std::string target = object_in(to);
  const std::string source = object_in(from);
  const std::string length = length_of(target);
  repeat(define("call i64 @llvm.umin.i64(i64 ", length, ", i64 ", length_of(source), ")"),
         [&](const std::string& i) {
           const std::string value = load(element(source, i));
           store(element(target, i), value);
         });
  return [=](ModelFrame& f) {
    const std::vector<ModelValue> copied = f[from].object->slots;
    std::vector<ModelValue>& changed = f[to].object->slots;
    std::copy_n(copied.begin(), std::min(copied.size(), changed.size()), changed.begin());
  };
}

// An interior pointer lives across each allocation.
Step FunctionWriter::cursor_loop() {
  constexpr std::size_t kMostSteps = 4;
  const Variable holder = any_of(Sort::kArray);
  const std::string array = object_in(holder);
  line("store REF ", element(array, "0"), ", ptr %cursor");
  repeat(define("call i64 @llvm.umin.i64(i64 ", length_of(array), ", i64 ", kMostSteps, ")"),
         [&](const std::string&) {
           const std::string node = box(define("call REF @weir.allocate(ptr @Node)"));
           const std::string cursor = define("load REF, ptr %cursor");
           store(cursor, node);
           line("store REF ", offset(cursor, refs_.slot_bytes()), ", ptr %cursor");
         });
  return [=, type = &types_.node](ModelFrame& f) {
    std::vector<ModelValue>& slots = f[holder].object->slots;
    for (std::size_t i = 0; i < std::min(slots.size(), kMostSteps); i++)
      slots[i] = {f.model.allocate(*type)};
  };
}

// ---- Control

Step FunctionWriter::loop() {
  const Term<std::uint64_t> last = number_below({"4", [](ModelFrame&) { return 4; }});
  Step body;
  repeat(define("add i64 ", last.ssa, ", 1"), [&](const std::string& index) {
    take_in(index);
    body = statements(random_.between(1, 5));
  });
  return [=](ModelFrame& f) {
    for (std::uint64_t i = 0, end = last.of(f); i <= end; i++) {
      f.take_in(i);
      body(f);
    }
  };
}

Step FunctionWriter::choice() {
  Term<bool> test;
  if (random_.one_in(3)) {
    const Term<ModelValue> left = some_value();
    const Term<ModelValue> right = some_value();
    test = {define("icmp eq REF ", left.ssa, ", ", right.ssa),
            [=](ModelFrame& f) { return left.of(f) == right.of(f); }};
  } else {
    const Term<std::uint64_t> coin = number_below({"2", [](ModelFrame&) { return 2; }});
    test = {define("icmp eq i64 ", coin.ssa, ", 0"),
            [=](ModelFrame& f) { return coin.of(f) == 0; }};
  }
  Step then;
  Step otherwise;
  when(
      test.ssa, [&] { then = statements(random_.between(1, 3)); },
      [&] { otherwise = statements(random_.between(0, 3)); });
  return [=](ModelFrame& f) { (test.of(f) ? then : otherwise)(f); };
}

Step FunctionWriter::call() {
  const std::size_t index = random_.below(callees_.size());
  const Variable node = any_of(Sort::kNode);
  const Variable target = any_of(Sort::kAny);
  const Term<ModelValue> any = some_value();
  const std::string first = value_in(node);
  set_value(target, define("call REF @f", index, "(ptr %thread, REF ", first, ", REF ", any.ssa,
                           ", i64 ", define("load i64, ptr %number"), ")"));
  return [=, callee = callees_[index]](ModelFrame& f) {
    f[target] = callee(f.model, f[node], any.of(f), f.number);
  };
}

Step FunctionWriter::safepoint() {
  if (random_.one_in(2)) {
    line("call void @weir.poll()");
  } else {
    const Variable passed = any_of(random_.pick({Sort::kNode, Sort::kAny}));
    set_value(passed, define("call REF @tick(ptr %thread, REF ", value_in(passed), ")"));
  }
  return [](ModelFrame&) {};
}

}  // namespace weir::test
