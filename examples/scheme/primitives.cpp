#include "primitives.h"

#include <algorithm>
#include <cstdio>
#include <functional>

#include "evaluator.h"
#include "printer.h"
#include "to_datum.h"

namespace scheme {

Value Arguments::checked(std::uint64_t i, Tag tag) const {
  static constexpr std::array kNames = {"number", "pair",   "", "procedure",
                                        "symbol", "vector", "", "string"};
  const Value value = (*this)[i];
  if (tag_of(value) == tag) return value;
  fail(std::string("expected a ") + kNames[bits_of(tag)] + ", got " + excerpt(runtime, value));
}

Value Arguments::procedure(std::uint64_t i) const {
  const Value value = (*this)[i];
  if (!runtime.is_procedure(value)) fail("expected a procedure, got " + excerpt(runtime, value));
  return value;
}

std::uint64_t Arguments::index(std::uint64_t i, std::uint64_t end) const {
  const auto index = static_cast<std::uint64_t>(number(i));
  if (index >= end) fail("index " + std::to_string(number(i)) + " is out of range");
  return index;
}

void Arguments::fail(const std::string& message) const {
  const Call& call = runtime.call();
  call.node->fail(runtime.procedure_of(call.callee).name + ": " + message);
}

namespace {

// ---- Numbers

using Wide = __int128;  // holds the product of any two fixnums

std::int64_t narrow(const Arguments& a, Wide number) {
  if (number < kMinFixnum || number > kMaxFixnum) a.fail("fixnum overflow");
  return static_cast<std::int64_t>(number);
}

// Combines the arguments from left to right. One alone is combined with the identity: (- x).
template <class Operation, std::int64_t kIdentity>
Value fold(Arguments& a) {
  std::uint64_t i = 0;
  std::int64_t result = a.count() > 1 ? a.number(i++) : kIdentity;
  for (; i < a.count(); ++i) result = narrow(a, Operation()(Wide{result}, a.number(i)));
  return fixnum(result);
}

template <class Operation>
Value divide(Arguments& a) {
  const std::int64_t dividend = a.number(0);
  if (a.number(1) == 0) a.fail("division by zero");
  return fixnum(narrow(a, Operation()(dividend, a.number(1))));
}

template <class Order>
Value compare(Arguments& a) {
  bool holds = true;
  for (std::uint64_t i = 1; i < a.count(); ++i) {
    const std::int64_t previous = a.number(i - 1);
    holds = Order()(previous, a.number(i)) && holds;
  }
  return boolean(holds);
}

// ---- Pairs, vectors and strings

template <Tag kTag>
Value has_tag(Arguments& a) {
  return boolean(tag_of(a[0]) == kTag);
}

template <void (Runtime::*kSet)(Value, Value)>
Value set_half(Arguments& a) {
  (a.runtime.*kSet)(a.pair(0), a[1]);
  return kUnspecified;
}

template <Tag kTag>
Value array_length(Arguments& a) {
  return fixnum(a.runtime.length(a.checked(0, kTag)));
}

Value make_vector(Arguments& a) {
  if (a.number(0) < 0) a.fail("the length is negative");
  return a.runtime.make_vector(payload_of(a[0]), a.count() > 1 ? a[1] : fixnum(0));
}

weir::Slot vector_slot(Arguments& a) {
  const Value vector = a.checked(0, Tag::kVector);
  return a.runtime.element(vector, a.index(1, a.runtime.length(vector)));
}

Value vector_set(Arguments& a) {
  a.runtime.mutator().store(vector_slot(a), a[2]);
  return kUnspecified;
}

Value vector_fill(Arguments& a) {
  const std::uint64_t length = a.runtime.length(a.checked(0, Tag::kVector));
  a.runtime.mutator().fill_slots(a.runtime.element(a[0], 0), length, a[1]);
  return kUnspecified;
}

Value vector_copy(Arguments& a) {
  const Ref copy = a.runtime.mutator().clone(object_of(a.checked(0, Tag::kVector)));
  if (!copy) Runtime::fail_out_of_memory();
  return tagged(Tag::kVector, copy);
}

Value string_append(Arguments& a) {
  std::string text;
  for (std::uint64_t i = 0; i < a.count(); ++i) {
    text += a.string(i);
    if (text.size() > a.runtime.heap().options().max_bytes) Runtime::fail_out_of_memory();
  }
  return a.runtime.make_string(text);
}

Value substring(Arguments& a) {
  const std::string text = a.string(0);
  const std::uint64_t end = a.index(2, text.size() + 1);
  const std::uint64_t start = a.index(1, end + 1);
  return a.runtime.make_string(text.substr(start, end - start));
}

template <Tag kTag>
Value to_string(Arguments& a) {
  return a.runtime.make_string(to_text(a.runtime, a.checked(0, kTag), Style::kDisplay));
}

// ---- Control and output

// Rewrites its own call into the one that it stands for.
Value apply(Arguments& a) {
  Call& call = a.runtime.call();
  const Value callee = a[0];
  const Value list = a[call.count - 1];
  std::shift_left(call.arguments.data(), call.arguments.data() + call.count, 1);
  call.count -= 2;
  for (Value rest = list; rest != kNil; rest = a.runtime.cdr(rest)) {
    if (tag_of(rest) != Tag::kPair) a.fail("expected a list, got " + excerpt(a.runtime, list));
    if (call.count == kMaxArguments) a.fail("too many arguments");
    call.arguments[call.count++] = a.runtime.car(rest);
  }
  call.callee = callee;
  return kPending;
}

// Becomes a call of the new code, so that `eval` in tail position takes no stack.
Value eval(Arguments& a) {
  Call& call = a.runtime.call();
  call.callee = a.evaluator.loader().load_form(to_datum(a, a[0]));
  call.count = 0;
  return kPending;
}

Value raise_error(Arguments& a) {
  std::string message = to_text(a.runtime, a[0], Style::kDisplay);
  for (std::uint64_t i = 1; i < a.count(); ++i) message += " " + excerpt(a.runtime, a[i]);
  a.fail(message);
}

template <Style kStyle>
Value print(Arguments& a) {
  const std::string text = to_text(a.runtime, a[0], kStyle);
  // A write to a pipe can block for ever, and a pause must not wait for it.
  const weir::Parked parked(a.runtime.mutator());
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size()) {
    throw Failure("cannot write the output");
  }
  return kUnspecified;
}

struct Primitive {
  const char* name;
  std::uint64_t min_arguments;
  std::uint64_t max_arguments;
  Value (*function)(Arguments&);
};

constexpr Primitive kPrimitives[] = {
    {"+", 0, kMaxArguments, fold<std::plus<>, 0>},
    {"-", 1, kMaxArguments, fold<std::minus<>, 0>},
    {"*", 0, kMaxArguments, fold<std::multiplies<>, 1>},
    {"quotient", 2, 2, divide<std::divides<>>},
    {"remainder", 2, 2, divide<std::modulus<>>},
    {"=", 2, kMaxArguments, compare<std::equal_to<>>},
    {"<", 2, kMaxArguments, compare<std::less<>>},
    {">", 2, kMaxArguments, compare<std::greater<>>},
    {"<=", 2, kMaxArguments, compare<std::less_equal<>>},
    {">=", 2, kMaxArguments, compare<std::greater_equal<>>},

    {"eq?", 2, 2, [](Arguments& a) { return boolean(a[0] == a[1]); }},
    {"eqv?", 2, 2, [](Arguments& a) { return boolean(a[0] == a[1]); }},
    {"not", 1, 1, [](Arguments& a) { return boolean(a[0] == kFalse); }},
    {"null?", 1, 1, [](Arguments& a) { return boolean(a[0] == kNil); }},
    {"number?", 1, 1, has_tag<Tag::kFixnum>},
    {"symbol?", 1, 1, has_tag<Tag::kSymbol>},
    {"pair?", 1, 1, has_tag<Tag::kPair>},
    {"procedure?", 1, 1, [](Arguments& a) { return boolean(a.runtime.is_procedure(a[0])); }},
    {"coroutine?", 1, 1, [](Arguments& a) { return boolean(a.runtime.is_coroutine(a[0])); }},
    {"vector?", 1, 1, has_tag<Tag::kVector>},
    {"string?", 1, 1, has_tag<Tag::kString>},

    {"cons", 2, 2, [](Arguments& a) { return a.runtime.cons(a[0], a[1]); }},
    {"car", 1, 1, [](Arguments& a) { return a.runtime.car(a.pair(0)); }},
    {"cdr", 1, 1, [](Arguments& a) { return a.runtime.cdr(a.pair(0)); }},
    {"set-car!", 2, 2, set_half<&Runtime::set_car>},
    {"set-cdr!", 2, 2, set_half<&Runtime::set_cdr>},

    {"make-vector", 1, 2, make_vector},
    {"vector-length", 1, 1, array_length<Tag::kVector>},
    {"vector-ref", 2, 2, [](Arguments& a) { return a.runtime.mutator().load(vector_slot(a)); }},
    {"vector-set!", 3, 3, vector_set},
    {"vector-fill!", 2, 2, vector_fill},
    {"vector-copy", 1, 1, vector_copy},

    {"string-length", 1, 1, array_length<Tag::kString>},
    {"string-append", 0, kMaxArguments, string_append},
    {"substring", 3, 3, substring},
    {"string=?", 2, 2, [](Arguments& a) { return boolean(a.string(0) == a.string(1)); }},
    {"string->symbol", 1, 1, [](Arguments& a) { return a.runtime.intern(a.string(0)); }},
    {"symbol->string", 1, 1, to_string<Tag::kSymbol>},
    {"number->string", 1, 1, to_string<Tag::kFixnum>},

    {"make-coroutine", 1, 1, [](Arguments& a) { return a.evaluator.coroutines().make(a); }},
    {"resume", 1, 2, [](Arguments& a) { return a.evaluator.coroutines().resume(a); }},
    {"yield", 0, 1, [](Arguments& a) { return a.evaluator.coroutines().yield(a); }},
    {"coroutine-done?", 1, 1, [](Arguments& a) { return a.evaluator.coroutines().is_finished(a); }},
    {"call/ec", 1, 1, [](Arguments& a) { return a.evaluator.escapes().call_with_escape(a); }},

    {"apply", 2, kMaxArguments, apply},
    {"eval", 1, 2, eval},  // there is one environment, so the second argument is ignored
    {"error", 1, kMaxArguments, raise_error},
    {"display", 1, 1, print<Style::kDisplay>},
    {"write", 1, 1, print<Style::kWrite>},
};

}  // namespace

void define_primitives(Runtime& runtime, Program& program) {
  for (const auto& [name, min_arguments, max_arguments, function] : kPrimitives) {
    program.procedures.push_back({name, min_arguments, max_arguments, function});
    const Value closure = runtime.make_closure(program.procedures.back());
    program.environment.globals.emplace(
        name, Global{weir::Root(runtime.heap(), closure), &program.environment});
  }
}

}  // namespace scheme
