// The frame of a random program, and the terms that its statements are made of.
#include "tests/llvm/random_program.h"

#include "tests/llvm/ir_text.h"
#include "tests/llvm/random_writer.h"

namespace weir::test {

using detail::concat;

ProgramTypes::ProgramTypes(Heap& heap)
    : node(heap.define_type("Node", {ref("left"), ref("right"), ref("keeper"), weak_ref("weak"),
                                     raw_ref("raw"), data("id"), data("small", 4)})),
      branch(heap.define_type({.name = "Branch", .fields = {ref("unused")}, .super = &node})),
      array(heap.array_of(heap.object_type())),
      record(heap.define_type({.name = "Record", .tail = {data("key", 4), ref("value")}})) {}

ModelObject* Model::allocate(const Type& type, std::uint64_t length) {
  const bool is_node = !type.is_array() && !type.has_tail();
  return &objects.emplace_back(
      &type, std::vector<ModelValue>(is_node ? std::uint64_t{ModelObject::kNodeSlotCount} : length),
      std::vector<std::uint64_t>(is_node ? 2 : (type.has_tail() ? length : 0)));
}

// ---- Text

void FunctionWriter::when(const std::string& test, const std::function<void()>& then,
                          const std::function<void()>& otherwise) {
  const std::array labels{new_label(), new_label(), new_label()};
  line("br i1 ", test, ", label %", labels[0], ", label %", labels[1]);
  for (const std::size_t side : {0U, 1U}) {
    bind(labels[side]);
    if (const auto& body = side == 0 ? then : otherwise) body();
    line("br label %", labels[2]);
  }
  bind(labels[2]);
}

void FunctionWriter::repeat(const std::string& count,
                            const std::function<void(const std::string&)>& body) {
  const std::string name = new_label();
  line("br label %", name, ".before");
  bind(name + ".before");
  line("br label %", name);
  bind(name);
  const std::string index =
      define("phi i64 [0, %", name, ".before], [%", name, ".next, %", name, ".latch]");
  body(index);
  line("br label %", name, ".latch");
  bind(name + ".latch");
  line("%", name, ".next = add i64 ", index, ", 1");
  const std::string is_last = define("icmp eq i64 %", name, ".next, ", count);
  line("br i1 ", is_last, ", label %", name, ".after, label %", name);
  bind(name + ".after");
}

// ---- Terms

std::string FunctionWriter::box(const std::string& object) {
  return define("call REF @weir.box(REF ", object, ", i64 0)");
}

std::string FunctionWriter::object_in(Variable variable) {
  const std::string held = define("load REF, ptr ", variable.name());
  return variable.holds_ref() ? held : define("call REF @weir.unbox(REF ", held, ")");
}

std::string FunctionWriter::value_in(Variable variable) {
  const std::string held = define("load REF, ptr ", variable.name());
  return variable.holds_ref() ? box(held) : held;
}

void FunctionWriter::set_object(Variable variable, const std::string& object) {
  line("store REF ", variable.holds_ref() ? object : box(object), ", ptr ", variable.name());
}

void FunctionWriter::set_value(Variable variable, const std::string& value) {
  line("store REF ", variable.holds_ref() ? define("call REF @weir.unbox(REF ", value, ")") : value,
       ", ptr ", variable.name());
}

std::string FunctionWriter::element(const std::string& array, const std::string& index) {
  return define("getelementptr i", 8 * refs_.slot_bytes(), ", REF ",
                offset(array, kArrayDataOffset), ", i64 ", index);
}

std::string FunctionWriter::tail_field(const std::string& record, const char* name,
                                       const std::string& index) {
  const TailField field = types_.record.tail(name);
  return define("getelementptr [", field.stride_bytes, " x i8], REF ",
                offset(record, field.first.offset), ", i64 ", index);
}

std::string FunctionWriter::length_of(const std::string& object) {
  if (random_.one_in(3)) return define("load i64, REF ", offset(object, kArrayLengthOffset));
  return define("call i64 @weir.array_length(REF ", object, ")");
}

void FunctionWriter::take_in(const std::string& word) {
  const std::string old = define("load i64, ptr %number");
  const std::string sum = define("add i64 ", define("mul i64 ", old, ", 31"), ", ", word);
  line("store i64 ", define("add i64 ", sum, ", ", define("lshr i64 ", old, ", 7")),
       ", ptr %number");
}

Term<std::uint64_t> FunctionWriter::number_below(const Term<std::uint64_t>& bound) {
  const std::uint64_t salt = random_.below(1000);
  const std::string salted = define("add i64 ", define("load i64, ptr %number"), ", ", salt);
  return {define("urem i64 ", salted, ", ", bound.ssa),
          [=](ModelFrame& f) { return (f.number + salt) % bound.of(f); }};
}

Term<std::uint64_t> FunctionWriter::index_into(Variable variable, const std::string& object) {
  if (random_.one_in(4)) return {"0", [](ModelFrame&) { return 0; }};
  return number_below(
      {length_of(object), [=](ModelFrame& f) { return f[variable].object->slots.size(); }});
}

Term<ModelValue> FunctionWriter::some_value() {
  if (random_.one_in(10)) return {"null", [](ModelFrame&) { return ModelValue(); }};
  if (!refs_.has_tags() || !random_.one_in(6)) {
    const Variable variable =
        any_of(random_.pick({Sort::kNode, Sort::kNode, Sort::kArray, Sort::kRecord, Sort::kAny}));
    return {value_in(variable), [=](ModelFrame& f) { return f[variable]; }};
  }
  // No default encoding has a reference among these.
  constexpr std::uint64_t kNumberMask = 0xffffe;
  if (random_.one_in(3)) {
    const std::uint64_t bits = random_.bits() & kNumberMask;
    return {constant_pointer(bits, "REF"), [=](ModelFrame&) { return ModelValue{nullptr, bits}; }};
  }
  const std::string bits = define("and i64 ", define("load i64, ptr %number"), ", ", kNumberMask);
  return {random_.one_in(2) ? define("call REF @weir.number(i64 ", bits, ")")
                            : define("inttoptr i64 ", bits, " to REF"),
          [](ModelFrame& f) { return ModelValue{nullptr, f.number & kNumberMask}; }};
}

FunctionWriter::Place FunctionWriter::some_place() {
  const Variable holder =
      any_of(random_.pick({Sort::kNode, Sort::kNode, Sort::kArray, Sort::kRecord}));
  const std::string object = object_in(holder);
  if (holder.sort == Sort::kNode) {
    const auto slot = random_.pick({ModelObject::kLeft, ModelObject::kRight});
    return {offset(object, types_.node.field(ModelObject::kSlotNames[slot]).offset),
            [=](ModelFrame& f) { return &f[holder].object->slots[slot]; }};
  }
  const Term<std::uint64_t> index = index_into(holder, object);
  const auto of = [=](ModelFrame& f) { return &f[holder].object->slots[index.of(f)]; };
  if (holder.sort == Sort::kArray) return {element(object, index.ssa), of};
  return {tail_field(object, "value", index.ssa), of};
}

std::string FunctionWriter::load(const std::string& slot) {
  return may_be_plain() ? define("load REF, REF ", slot)
                        : define("call REF @weir.load(REF ", slot, ")");
}

void FunctionWriter::store(const std::string& slot, const std::string& value) {
  may_be_plain() ? line("store REF ", value, ", REF ", slot)
                 : line("call void @weir.store(REF ", slot, ", REF ", value, ")");
}

// ---- Functions

ModelFunction FunctionWriter::write() {
  const char* const linkage = random_.pick({"", "internal "});
  text_ = concat("define ", linkage, "REF @f", callees_.size(),
                 "(ptr %thread, REF %node, REF %any, i64 %input) ",
                 random_.pick({"", "noinline ", "nounwind ", "\"frame-pointer\"=\"all\" "}), "{\n");
  std::vector<Variable> variables;
  for (const Sort sort : {Sort::kNode, Sort::kArray, Sort::kRecord, Sort::kAny}) {
    for (std::size_t i = 0; i < kVariablesOfSort; i++) {
      variables.push_back({sort, i});
      line(variables.back().name(), " = alloca REF");
    }
  }
  line("%number = alloca i64");
  line("%cursor = alloca REF");
  line("call void @weir.use_thread(ptr %thread)");
  line("store i64 %input, ptr %number");

  std::vector<Step> steps;
  for (const Variable variable : variables) {
    const Variable first{variable.sort, 0};
    if (variable.sort == Sort::kNode || variable.sort == Sort::kAny) {
      set_value(variable, variable.sort == Sort::kNode ? "%node" : "%any");
    } else if (variable.index == 0) {
      steps.push_back(new_sequence(variable));
    } else {
      set_value(variable, value_in(first));
      steps.emplace_back([=](ModelFrame& f) { f[variable] = f[first]; });
    }
  }
  steps.push_back(statements(random_.between(8, 20)));

  const Term<ModelValue> result = some_value();
  const std::string sum = define("mul i64 ", define("load i64, ptr @sum"), ", 33");
  line("store i64 ", define("add i64 ", sum, ", ", define("load i64, ptr %number")), ", ptr @sum");
  line("ret REF ", result.ssa);
  text_ += "}\n";
  return [=](Model& model, ModelValue node, ModelValue any, std::uint64_t input) {
    ModelFrame frame{.model = model, .number = input};
    frame.variables[static_cast<std::size_t>(Sort::kNode)].fill(node);
    frame.variables[static_cast<std::size_t>(Sort::kAny)].fill(any);
    for (const Step& step : steps) step(frame);
    model.sum = model.sum * 33 + frame.number;
    return result.of(frame);
  };
}

RandomProgram generate_program(std::uint64_t seed, const ProgramTypes& types, const RefCodec& refs,
                               Address root) {
  testing::Random random(seed);
  std::string text = R"(
    @Node = external constant i8
    @Branch = external constant i8
    @Array = external constant i8
    @Record = external constant i8
    @sum = internal global i64 0
    declare REF @tick(ptr, REF) "weir-runtime"
    declare void @llvm.trap()
    declare i64 @llvm.umin.i64(i64, i64)
  )";
  constexpr int kFunctionCount = 3;
  std::vector<ModelFunction> functions;
  for (int i = 0; i < kFunctionCount; i++) {
    FunctionWriter writer(random, types, refs, functions);
    ModelFunction function = writer.write();
    functions.push_back(std::move(function));
    text += writer.text();
  }

  // A new node holds the result of this run, and is the root for the next.
  text += concat(R"(
    define i64 @main(ptr %thread, i64 %input) {
      call void @weir.use_thread(ptr %thread)
      %old = call REF @weir.load_root(ptr ROOT)
      %object = call REF @weir.allocate(ptr @Node)
      %node = call REF @weir.box(REF %object, i64 0)
      %result = call REF @f)",
                 kFunctionCount - 1, R"((ptr %thread, REF %node, REF %old, i64 %input)
      %slot = getelementptr i8, REF %object, i64 )",
                 types.node.field("left").offset, R"(
      call void @weir.store(REF %slot, REF %result)
      call void @weir.store_root(ptr ROOT, REF %node)
      %sum = load i64, ptr @sum
      ret i64 %sum
    })");
  return {ir_text(replaced(text, "ROOT", constant_pointer(root.bits()))),
          [&types, top = functions.back()](Model& model, std::uint64_t input) {
            const ModelValue node{model.allocate(types.node)};
            node.object->slots[ModelObject::kLeft] = top(model, node, model.root, input);
            model.root = node;
          }};
}

}  // namespace weir::test
