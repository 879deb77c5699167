// Compiles one method of Operations.java with Weir's emitter.
//
//   weir-hotspot-compiler METHOD [NAME=NUMBER...] < the JVM's configuration
//
// The numbers are what a JIT knows about the program: a class, the offset of a field.
#include <iostream>
#include <map>
#include <string>

#include "examples/hotspot/java_method.h"

namespace hotspot {
namespace {

namespace x86 = asmjit::x86;
using weir::Emitter;

class Constants {
 public:
  explicit Constants(std::span<char*> arguments) {
    for (const std::string argument : arguments) {
      const std::size_t equals = argument.find('=');
      if (equals == std::string::npos) throw weir::Error("'" + argument + "' is not NAME=NUMBER");
      numbers_[argument.substr(0, equals)] = std::stoll(argument.substr(equals + 1));
    }
  }

  bool has(const std::string& name) const { return numbers_.contains(name); }

  template <class T>
  T get(const std::string& name) const {
    if (!has(name)) throw weir::Error("the method needs " + name + "=NUMBER");
    return static_cast<T>(numbers_.at(name));
  }

  weir::TypeInfo type() const {
    return {.descriptor = weir::Address(get<std::uint64_t>("class")),
            .layout = weir::LayoutHelper(get<std::int32_t>("layout_helper")),
            .super_check_offset = get<std::int32_t>("super_check_offset")};
  }

  weir::SlotAt field(weir::Reg object, const std::string& name) const {
    return {{object, get<std::int32_t>(name)}};
  }

  // Each false fact drops one barrier, so that the tests can see the JVM's verifier object.
  weir::Facts store_facts() const {
    return (has("omit_pre") ? weir::kUninitialized : weir::Facts()) |
           (has("omit_post") ? weir::kNotRef : weir::Facts());
  }

 private:
  std::map<std::string, std::int64_t> numbers_;
};

// A Java int arrives with garbage in its upper half. A negative one becomes an impossible length.
void widen(x86::Assembler& a, const x86::Gp& reg) { a.mov(reg.r32(), reg.r32()); }

// Returns what the code before it left in rax, or 0 from `otherwise`.
void return_or_zero(x86::Assembler& a, Emitter& gc, weir::Label otherwise) {
  gc.leave();
  gc.bind(otherwise);
  a.xor_(x86::eax, x86::eax);
  gc.leave();
}

void return_true_unless(x86::Assembler& a, Emitter& gc, weir::Label otherwise) {
  a.mov(x86::eax, 1);
  return_or_zero(a, gc, otherwise);
}

// void storeField(Pair pair, Object value)
void store_field(x86::Assembler& /*a*/, Emitter& gc, const Constants& known) {
  gc.store(known.field(kArg0, "first"), kArg1, known.store_facts());
  gc.leave();
}

// Object exchangeField(Pair pair, Object value)
void exchange_field(x86::Assembler& /*a*/, Emitter& gc, const Constants& known) {
  gc.exchange(kResult, known.field(kArg0, "first"), kArg1);
  gc.leave();
}

// boolean storeElement(Object[] array, int index, Object value)
void store_element(x86::Assembler& a, Emitter& gc, const Constants& known) {
  const weir::Label wrong_type = gc.new_label();
  widen(a, kArg1);
  gc.branch_unless_storable(kArg0, kArg2, wrong_type);
  gc.store(gc.element(kArg0, known.type(), kArg1), kArg2, known.store_facts());
  return_true_unless(a, gc, wrong_type);
}

// void copyElements(Object[] source, int from, Object[] target, int to, int count)
void copy_elements(x86::Assembler& a, Emitter& gc, const Constants& known) {
  for (const auto& number : {kArg1, kArg3, kArg4}) widen(a, number);
  gc.copy_slots(gc.element(kArg2, known.type(), kArg3), gc.element(kArg0, known.type(), kArg1),
                kArg4);
  gc.leave();
}

// Pair newPair(Object first, Object second)
void new_pair(x86::Assembler& a, Emitter& gc, const Constants& known) {
  // The allocation may collect, so the arguments wait in the frame, where the JVM updates them.
  const weir::Label exhausted = gc.new_label();
  a.mov(x86::ptr(x86::rsp, 0), kArg0);
  a.mov(x86::ptr(x86::rsp, 8), kArg1);
  gc.allocate(
      kResult, known.type(),
      {.live_refs = {weir::Location::stack(0), weir::Location::stack(8)}, .on_failure = exhausted});
  a.mov(kArg0, x86::ptr(x86::rsp, 0));
  a.mov(kArg1, x86::ptr(x86::rsp, 8));
  gc.store(known.field(kResult, "first"), kArg0, weir::kFresh);
  gc.store(known.field(kResult, "second"), kArg1, weir::kFresh);
  return_or_zero(a, gc, exhausted);
}

// T[] newArray(int length)
void new_array(x86::Assembler& a, Emitter& gc, const Constants& known) {
  const weir::Label exhausted = gc.new_label();
  widen(a, kArg0);
  gc.allocate_array(kResult, known.type(), kArg0, {.on_failure = exhausted});
  return_or_zero(a, gc, exhausted);
}

// long sizeOf(Object object)
void size_of(x86::Assembler& /*a*/, Emitter& gc, const Constants& /*known*/) {
  gc.object_size(kResult, kArg0);
  gc.leave();
}

// boolean isSubtype(long subtype, long supertype)
void is_subtype(x86::Assembler& a, Emitter& gc, const Constants& /*known*/) {
  const weir::Label no = gc.new_label();
  gc.branch_unless_subtype(kArg0, kArg1, no);
  return_true_unless(a, gc, no);
}

// boolean isT(Object object)
void is_instance(x86::Assembler& a, Emitter& gc, const Constants& known) {
  const weir::Label no = gc.new_label();
  gc.branch_unless_instance(kArg0, known.type(), no);
  return_true_unless(a, gc, no);
}

using Body = void (*)(x86::Assembler&, Emitter&, const Constants&);

Body body_of(const std::string& method) {
  const std::map<std::string, Body> bodies = {
      {"storeField", store_field},
      {"exchangeField", exchange_field},
      {"storeElement", store_element},
      {"copyElements", copy_elements},
      {"newPair", new_pair},
      {"newObjects", new_array},
      {"newBytes", new_array},
      {"newLongs", new_array},
      {"sizeOf", size_of},
      {"isSubtype", is_subtype},
      {"isNumber", is_instance},
      {"isComparable", is_instance},
  };
  if (!bodies.contains(method)) throw weir::Error("there is no method '" + method + "'");
  return bodies.at(method);
}

void compile(std::span<char*> arguments) {
  if (arguments.empty()) throw weir::Error("start this through examples/hotspot/run");
  const Body body = body_of(arguments[0]);
  const Constants known(arguments.subspan(1));
  std::optional<std::int8_t> guard_offset;
  if (known.has("guard_offset")) guard_offset = known.get<std::int8_t>("guard_offset");

  JavaMethod method(weir::VmConfig::load("/dev/stdin"), guard_offset);
  body(method.assembler(), method.emitter(), known);
  method.finish(std::cout);
}

}  // namespace
}  // namespace hotspot

int main(int argc, char** argv) {
  try {
    hotspot::compile({argv + 1, argv + argc});
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "weir-hotspot-compiler: " << error.what() << '\n';
    return 2;
  }
}
