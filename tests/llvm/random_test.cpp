// Random programs give what their model gives, and leave the graph that it leaves.
//
// WEIR_LLVM_SEEDS=first,count runs that many seeds in each test, and not one.
#include <gtest/gtest.h>

#include <map>

#include "tests/llvm/random_program.h"
#include "tests/llvm/seeds.h"
#include "tests/orc/jit.h"
#include "verify/random.h"

namespace weir::test {
namespace {

struct RandomSetting {
  Collector collector;
  Barrier barrier;
  RefEncoding refs;
  OptLevel level;
};

HeapOptions stressed_options(const RandomSetting& setting, testing::Random& random) {
  HeapOptions options{.max_bytes = 4 << 20,
                      .collector = setting.collector,
                      .barrier = setting.barrier,
                      .refs = setting.refs,
                      .workers = 1,
                      .verify = true,
                      .stress = StressOptions::all(),
                      .manual_marking = setting.collector == Collector::kLowPause,
                      .region_bytes = 16 << 10,
                      .tenure_age = random.pick({0U, 1U, 3U}),
                      .huge_pages = false,
                      .fixed_mappings = random.one_in(2)};
  // Only without it does an allocation stay inline, and meet the poison of an earlier collection.
  options.stress.collect_every = random.pick({0U, 0U, 1U, 5U});
  return options;
}

// What happens at the program's safepoints.
class Disturber {
 public:
  explicit Disturber(std::uint64_t seed) : random_(seed) { current_ = this; }

  static Value tick(Thread thread, Value value) {
    Mutator& mutator = Mutator::of(thread);
    HandleScope scope(mutator);
    const Handle held = scope.hold(value);
    current_->disturb(mutator);
    return held.value();
  }

  // Also has the next poll do the same.
  void disturb(Mutator& mutator) {
    Heap& heap = mutator.heap();
    if (heap.options().collector == Collector::kLowPause && !random_.one_in(3)) {
      if (!heap.is_marking()) {
        heap.start_marking();
      } else if (heap.step_marking(random_.below(4))) {
        heap.finish_marking();
      }
    } else {
      random_.one_in(8) ? heap.collect() : heap.collect_young();
    }
    if (std::exchange(has_interrupt_, true)) return;
    mutator.interrupt([this](Mutator& polling) {
      has_interrupt_ = false;
      disturb(polling);
    });
  }

 private:
  static inline Disturber* current_ = nullptr;
  testing::Random random_;
  bool has_interrupt_ = false;
};

// Walks the heap's graph and the model's side by side.
class GraphComparison {
 public:
  explicit GraphComparison(Mutator& mutator) : mutator_(mutator) {}

  void compare(Value value, ModelValue wanted) {
    note(value, wanted, mutator_.codec());
    while (!waiting_.empty() && !::testing::Test::HasFailure()) {
      const auto [object, model] = waiting_.back();
      waiting_.pop_back();
      compare_object(object, *model);
    }
  }

 private:
  void note(Value value, ModelValue wanted, const RefCodec& codec) {
    if (wanted.object == nullptr) {
      EXPECT_EQ(value.bits(), wanted.number);
      return;
    }
    const Ref object = codec.unbox(value);
    ASSERT_TRUE(object) << "a reference is lost";
    const auto [known, is_new] = objects_.emplace(wanted.object, object);
    ASSERT_EQ(known->second, object) << "one object has become two";
    ASSERT_EQ(models_.emplace(object, wanted.object).first->second, wanted.object);
    if (is_new) waiting_.emplace_back(object, wanted.object);
  }

  void compare_object(Ref object, const ModelObject& model) {
    const Type& type = *model.type;
    ASSERT_EQ(&mutator_.heap().type_of(object), &type);
    const bool is_node = !type.is_array() && !type.has_tail();
    if (is_node) {
      EXPECT_EQ(object.at<std::uint64_t>(type.field("id").offset), model.data[0]);
      EXPECT_EQ(object.at<std::uint32_t>(type.field("small").offset), model.data[1]);
    } else {
      ASSERT_EQ(mutator_.array_length(object), model.slots.size());
    }
    for (std::size_t i = 0; i < model.slots.size(); i++) {
      const Slot slot = is_node ? Mutator::field(object, type.field(ModelObject::kSlotNames[i]))
                        : type.is_array() ? mutator_.element(object, i)
                                          : Mutator::element(object, type.tail("value"), i);
      note(mutator_.load(slot), model.slots[i], mutator_.codec().of(slot.kind));
      if (!type.has_tail()) continue;
      EXPECT_EQ(object.at<std::uint32_t>(type.tail("key")[i].offset), model.data[i]);
    }
  }

  Mutator& mutator_;
  std::map<const ModelObject*, Ref> objects_;
  std::map<Ref, const ModelObject*> models_;
  std::vector<std::pair<Ref, const ModelObject*>> waiting_;
};

void run_random_program(const RandomSetting& setting, std::uint64_t seed) {
  testing::Random random(seed, 1);
  Heap heap(stressed_options(setting, random));
  const ProgramTypes types(heap);
  Disturber disturber(seed);
  Mutator mutator(heap);
  const Root root(heap);
  const RandomProgram program =
      generate_program(seed, types, heap.config()->refs, root.slot().address);

  Jit jit(heap);
  jit.define("tick", Address::of(&Disturber::tick));
  jit.define_type("Node", types.node);
  jit.define_type("Branch", types.branch);
  jit.define_type("Array", types.array);
  jit.define_type("Record", types.record);
  jit.lower_options = {.force_slow_paths = random.one_in(8), .check_facts = random.one_in(4)};
  jit.add(program.text, setting.level);
  const Address main = jit.find("main");

  Model model;
  for (int run = 0; run < 3 && !::testing::Test::HasFailure(); run++) {
    const std::uint64_t input = random.bits();
    disturber.disturb(mutator);
    program.run(model, input);
    ASSERT_EQ(mutator.call(main, mutator.thread(), input), model.sum);
    GraphComparison(mutator).compare(root.value(), model.root);
  }
  EXPECT_EQ(heap.verify(), std::nullopt);
}

std::vector<RandomSetting> random_settings() {
  std::vector<RandomSetting> settings;
  for (const Barrier barrier : kEveryBarrier) {
    for (const RefEncoding refs : kEveryEncoding) {
      for (const OptLevel level : {OptLevel::kO0, OptLevel::kO2}) {
        settings.push_back({has_satb(barrier) ? Collector::kLowPause : Collector::kThroughput,
                            barrier, refs, level});
      }
    }
  }
  return settings;
}

class RandomLlvmPrograms : public ::testing::TestWithParam<std::size_t> {};

TEST_P(RandomLlvmPrograms, MatchTheModel) {
  const std::vector<RandomSetting> settings = random_settings();
  for (const std::uint64_t round : chosen_seeds()) {
    if (HasFailure()) return;
    SCOPED_TRACE(seed_trace(round));
    run_random_program(settings[GetParam()], round * settings.size() + GetParam());
  }
}

std::string name_of_random_setting(const ::testing::TestParamInfo<std::size_t>& info) {
  const RandomSetting setting = random_settings()[info.param];
  return test_name(setting.barrier, setting.refs) +
         (setting.level == OptLevel::kO0 ? "_O0" : "_O2");
}

INSTANTIATE_TEST_SUITE_P(Each, RandomLlvmPrograms,
                         ::testing::Range<std::size_t>(0, random_settings().size()),
                         name_of_random_setting);

}  // namespace
}  // namespace weir::test
