// Random programs, with few references or far more than there are registers, against a model.
#include <map>
#include <random>

#include "tests/frames/compiler_fixture.h"

namespace weir::test {
namespace {

// Variables hold nodes, and a node holds a number and two nodes. The body runs twice.
struct Step {
  enum Kind {
    kNew,
    kClone,
    kStore,
    kStoreRelease,
    kLoad,
    kExchange,
    kSwapIfSame,
    kCopy,
    kFill,
    kMoveIfOdd,
    kPoll,
    kCollect,
    kCall,
    kCallRuntime,
    kKinds,
  };
  Kind kind;
  std::size_t a, b, c;  // variables; a is neither of the others
  int slot;
};

struct Program {
  std::size_t variables;
  std::vector<Step> body;
};

Program random_program(std::uint32_t seed, std::size_t variables) {
  std::mt19937 random(seed);
  Program program{variables, {}};
  for (int i = 0; i < 60; ++i) {
    const std::size_t a = random() % variables;
    const auto other = [&] { return (a + 1 + random() % (variables - 1)) % variables; };
    program.body.push_back({static_cast<Step::Kind>(random() % Step::kKinds), a, other(), other(),
                            static_cast<int>(random() % 2)});
  }
  return program;
}

// ---- The model

struct ModelNode {
  std::uint64_t number;
  std::array<std::size_t, 2> slots;
};

class Model {
 public:
  explicit Model(const Program& program) {
    for (std::size_t i = 0; i < program.variables; ++i) variables.push_back(make());
    for (int pass = 0; pass < 2; ++pass) {
      for (const Step& step : program.body) run(step);
    }
  }

  std::vector<ModelNode> nodes;
  std::vector<std::size_t> variables;

 private:
  std::size_t make() {
    nodes.push_back({++made_, {nodes.size(), nodes.size()}});
    return nodes.size() - 1;
  }

  void run(const Step& step) {
    std::size_t& a = variables[step.a];
    const std::size_t b = variables[step.b];
    const std::size_t c = variables[step.c];
    std::size_t& slot = nodes[b].slots[static_cast<std::size_t>(step.slot)];
    // clang-format off
    switch (step.kind) {
      case Step::kNew: a = make(); break;
      case Step::kClone: nodes.push_back(nodes[b]); a = nodes.size() - 1; break;
      case Step::kStore:
      case Step::kStoreRelease: slot = c; break;
      case Step::kLoad: a = slot; break;
      case Step::kExchange: a = std::exchange(slot, c); break;
      case Step::kSwapIfSame: a = slot == b ? std::exchange(slot, c) : slot; break;
      case Step::kCopy: nodes[b].slots = nodes[c].slots; break;
      case Step::kFill: nodes[b].slots = {c, c}; break;
      case Step::kMoveIfOdd: a = nodes[b].number % 2 == 1 ? c : a; break;
      case Step::kCall:
      case Step::kCallRuntime: a = c; break;
      default: break;
    }
    // clang-format on
  }

  std::uint64_t made_ = 0;
};

// ---- The same in compiled code

Value second_after_collecting(Thread thread, Value /*first*/, Value second) {
  HandleScope scope(Mutator::of(thread));
  const Handle held = scope.hold(second);
  collect_young(thread);
  return held.value();
}

class ProgramCompiler : public Compiling<> {
 public:
  ProgramCompiler(Heap& heap, const Type& node, const Program& program,
                  const EmitterOptions& options)
      : Compiling(heap.config(), options),
        node_(node),
        slots_{node.field("left"), node.field("right")} {
    const Reg out = word();
    begin("program", {out});
    ops.move(made_, 0);
    for (std::size_t i = 0; i < program.variables; ++i) make(variables_.emplace_back(value()));
    const Reg passes = word(2);
    const Label loop = gc.new_label();
    gc.bind(loop);
    for (const Step& step : program.body) emit(step);
    ops.sub(passes, passes, 1);
    ops.branch(passes, Cond::kNotEqual, 0, loop);
    std::int32_t offset = -8;
    for (const Reg variable : variables_) ops.store({out, offset += 8}, variable);
    end();

    const Reg second = value();
    gc.bind(second_);
    begin("second", {value(), second});
    gc.allocate(ref(), node);
    end(second);
  }

 private:
  void make(Reg variable) {
    const Reg object = ref();
    gc.allocate(object, node_);
    ops.add(made_, made_, 1);
    ops.store({object, kHeaderBytes}, made_);
    gc.box(variable, object);
    for (const Field& slot : slots_) gc.store(object, slot, variable, kFresh);
  }

  Reg object_in(Reg variable) {
    const Reg object = ref();
    gc.unbox(object, variable);
    return object;
  }

  void move_if_odd(Reg to, Reg object, Reg from) {
    const Label even = gc.new_label();
    ops.branch_mem({object, kHeaderBytes}, Cond::kNoBits, 1, even);
    gc.allocate(ref(), node_);
    ops.move(to, from);
    gc.bind(even);
  }

  void emit(const Step& step) {
    const Reg a = variables_[step.a];
    const Reg b = variables_[step.b];
    const Reg c = variables_[step.c];
    const Reg object = object_in(b);
    const SlotAt slot = Emitter::field(object, slots_[static_cast<std::size_t>(step.slot)]);
    const SlotAt first = Emitter::field(object, slots_[0]);
    // clang-format off
    switch (step.kind) {
      case Step::kNew: return make(a);
      case Step::kClone: {
        const Reg copy = ref();
        gc.clone(copy, object);
        return gc.box(a, copy);
      }
      case Step::kStore: return gc.store(slot, c);
      case Step::kStoreRelease: return gc.store_release(slot, c, kNonNull);
      case Step::kLoad: return step.slot == 0 ? gc.load(a, slot) : gc.load_acquire(a, slot);
      case Step::kExchange: return gc.exchange(a, slot, c);
      case Step::kSwapIfSame: return gc.compare_and_swap(a, slot, b, c);
      case Step::kCopy: return gc.copy_slots(first, Emitter::field(object_in(c), slots_[0]), word(2));
      case Step::kFill: return gc.fill_slots(first, word(2), c);
      case Step::kMoveIfOdd: return move_if_odd(a, object, c);
      case Step::kPoll: return gc.poll();
      case Step::kCall: return gc.call(a, second_, {gc.thread(), b, c});
      case Step::kCallRuntime:
        return gc.call_runtime(a, Address::of(second_after_collecting), {gc.thread(), b, c});
      default: return collect();
    }
    // clang-format on
  }

  const Type& node_;
  std::array<Field, 2> slots_;
  std::vector<Reg> variables_;
  Reg made_ = word();
  Label second_ = gc.new_label();
};

// Whether the graph from `object` is that from the model's node, with the same sharing.
class GraphMatcher {
 public:
  GraphMatcher(Mutator& mutator, const Type& node, const Model& model)
      : mutator_(mutator), node_(node), model_(model) {}

  bool matches(Ref object, std::size_t index) {
    const auto [known, is_new] = object_of_.emplace(index, object);
    if (!is_new) return known->second == object;
    const ModelNode& expected = model_.nodes[index];
    return index_of_.emplace(object, index).second &&
           object.at<std::uint64_t>(kHeaderBytes) == expected.number &&
           matches(mutator_.load_ref(object, node_.field("left")), expected.slots[0]) &&
           matches(mutator_.load_ref(object, node_.field("right")), expected.slots[1]);
  }

 private:
  Mutator& mutator_;
  const Type& node_;
  const Model& model_;
  std::map<std::size_t, Ref> object_of_;
  std::map<Ref, std::size_t> index_of_;
};

using CompiledPrograms = testing::TestWithParam<Setting>;
INSTANTIATE_TEST_SUITE_P(, CompiledPrograms, testing::ValuesIn(settings_for({Tool::kAsmjit})),
                         setting_name);

TEST_P(CompiledPrograms, BuildTheModelsGraph) {
  constexpr std::array<std::size_t, 6> kVariableCounts = {3, 9, 13, 24, 29, 48};
  for (std::uint32_t seed = 0; seed < 24; ++seed) {
    SCOPED_TRACE(detail::concat("seed ", seed));
    const std::uint32_t mode = seed / 6 % 4;
    HeapOptions options = moving_heap_options(GetParam());
    options.stress.collect_every = mode % 2;
    options.tenure_age = 1;
    Heap heap(options);
    Mutator mutator(heap);
    const Type& node = heap.define_type("Node", {data("number"), ref("left"), ref("right")});

    const Program program = random_program(seed * 4 + static_cast<std::uint32_t>(options.refs),
                                           kVariableCounts[seed % 6]);
    ProgramCompiler compiler(heap, node, program,
                             {.far_branches = mode == 2,
                              .annotate = mode == 3,
                              .force_slow_paths = mode == 2,
                              .check_facts = mode == 3});
    Code code = compiler.gc.finish();
    code.attach(heap);
    std::vector<Value> variables(program.variables);
    mutator.call(code.start(), mutator.thread(), variables.data());

    const Model model(program);
    GraphMatcher matcher(mutator, node, model);
    for (std::size_t i = 0; i < variables.size(); ++i) {
      ASSERT_TRUE(matcher.matches(mutator.codec().unbox(variables[i]), model.variables[i]))
          << "variable " << i;
    }
  }
}

}  // namespace
}  // namespace weir::test
