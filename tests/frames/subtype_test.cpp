// Subtype checks, emitted and interpreted, against a naive walk over random hierarchies.
#include <algorithm>
#include <map>
#include <random>

#include "tests/frames/fixture.h"

namespace weir::test {
namespace {

// Remembers what each type was declared with, and answers from that alone.
class Hierarchy {
 public:
  Hierarchy(Heap& heap, std::uint32_t seed) : heap_(heap), random_(seed) {
    for (int i = 0; i < 10; ++i) add_interface();
    // A spine far deeper than any display, and branches off it at random.
    for (int i = 0; i < 20; ++i) add_class(*classes_.back());
    for (int i = 0; i < 20; ++i) add_class(*pick(classes_));
    add(heap.define_data_array("bytes", 1), {&root_});
    add_array(root_);
    for (int i = 0; i < 16; ++i) add_array(*pick(types));
  }

  bool is_subtype(const Type* sub, const Type* super) const {
    if (sub == super || super == &root_) return true;
    if (elements.contains(sub) && elements.contains(super)) {
      return is_subtype(elements.at(sub), elements.at(super));
    }
    return parents_.contains(sub) && std::ranges::any_of(parents_.at(sub), [&](const Type* parent) {
             return is_subtype(parent, super);
           });
  }

  std::vector<const Type*> types;
  std::map<const Type*, const Type*> elements;  // of the reference arrays

 private:
  const Type* pick(const std::vector<const Type*>& from) { return from[random_() % from.size()]; }
  std::string next_name() const { return "T" + std::to_string(types.size()); }

  std::vector<const Type*> some_interfaces(std::uint32_t one_in) {
    std::vector<const Type*> chosen;
    for (const Type* interface : interfaces_) {
      if (random_() % one_in == 0) chosen.push_back(interface);
    }
    return chosen;
  }

  const Type* add(const Type& type, std::vector<const Type*> parents) {
    parents_[&type] = std::move(parents);
    return types.emplace_back(&type);
  }
  void add_interface() {
    const std::vector<const Type*> parents = some_interfaces(4);
    interfaces_.push_back(add(heap_.define_interface(next_name(), parents), parents));
  }
  void add_class(const Type& super) {
    std::vector<const Type*> parents = some_interfaces(24);
    const Type& type =
        heap_.define_type({.name = next_name(), .super = &super, .interfaces = parents});
    parents.push_back(&super);
    classes_.push_back(add(type, parents));
  }
  void add_array(const Type& element) {
    const Type& array = heap_.array_of(element);
    if (elements.emplace(&array, &element).second) add(array, {});
  }

  Heap& heap_;
  const Type& root_ = heap_.object_type();
  std::mt19937 random_;
  std::map<const Type*, std::vector<const Type*>> parents_;
  std::vector<const Type*> classes_{&root_};
  std::vector<const Type*> interfaces_;
};

class Subtypes : public AssemblerTest {
 public:
  // Null for an interface. Few enough are made that nothing collects.
  Ref instance_of(const Type& type) {
    if (type.kind() == Type::Kind::kInterface) return {};
    return type.is_array() ? mutator.allocate_array(type, 1) : mutator.allocate(type);
  }

  std::uint32_t seed(std::uint32_t round) const {
    const Setting& setting = GetParam();
    return round * 8 + static_cast<std::uint32_t>(setting.tool) * 4 +
           static_cast<std::uint32_t>(setting.refs);
  }
};
INSTANTIATE_TEST_SUITE_P(, Subtypes, testing::ValuesIn(assembler_settings()), setting_name);

TEST_P(Subtypes, AgreeWithANaiveWalk) {
  const Hierarchy hierarchy(heap, seed(0));
  const Label dynamic = gc.emit_callable({.recipe = Recipe::kIsSubtype});
  std::map<const Type*, Label> folded;
  for (const Type* type : hierarchy.types) {
    folded[type] = gc.emit_callable({.recipe = Recipe::kIsInstance, .type = *type});
  }
  const Code code = load(gc);
  const auto is_subtype =
      code.entry<std::uint64_t(Thread, Address, Address)>(gc.offset_of(dynamic));

  // Each question meets the cache as another question left it, and then as it left it itself.
  int subtypes = 0;
  for (const Type* sub : hierarchy.types) {
    const Ref object = instance_of(*sub);
    for (int asker = 0; asker < 4; ++asker) {
      for (const Type* super : hierarchy.types) {
        const Address from = sub->info().descriptor;
        const Address to = super->info().descriptor;
        const auto is_instance =
            code.entry<std::uint64_t(Thread, Ref)>(gc.offset_of(folded[super]));
        const auto ask = [&]() -> bool {
          if (asker == 0) return is_subtype(mutator.thread(), from, to) != 0;
          if (asker == 1) return mutator.is_subtype(from, to);
          if (!object) return sub->is_subtype_of(*super);
          return asker == 2 ? is_instance(mutator.thread(), object) != 0
                            : mutator.is_instance(object, *super);
        };
        const bool expected = hierarchy.is_subtype(sub, super);
        subtypes += expected && sub != super ? 1 : 0;
        ASSERT_EQ(std::pair(ask(), ask()), std::pair(expected, expected))
            << sub->name() << " <: " << super->name() << ", asker " << asker;
      }
    }
  }
  EXPECT_GT(subtypes, 4 * 200);
}

TEST_P(Subtypes, DecideWhatAnArrayCanHold) {
  const Hierarchy hierarchy(heap, seed(1));
  const Label entry = gc.emit_callable({.recipe = Recipe::kCanStore});
  const Code code = load(gc);
  const auto can_store = code.entry<std::uint64_t(Thread, Ref, Value)>(gc.offset_of(entry));

  for (const auto& [array_type, element] : hierarchy.elements) {
    const Ref array = instance_of(*array_type);
    const auto check = [&](Value value, bool expected) {
      EXPECT_EQ(can_store(mutator.thread(), array, value), expected ? 1U : 0U);
      EXPECT_EQ(mutator.can_store(array, value), expected);
    };
    check(Value(), true);
    if (mutator.codec().has_tags()) check(Value(42), true);
    for (const Type* type : hierarchy.types) {
      SCOPED_TRACE(type->name() + " into " + array_type->name());
      const Ref object = instance_of(*type);
      if (object) check(mutator.box(object), hierarchy.is_subtype(type, element));
    }
  }
}

}  // namespace
}  // namespace weir::test
