// Emitted code makes an object with a tail of records, fills it across collections, and reads it.
#include "tests/frames/compiler_fixture.h"

namespace weir::test {
namespace {

constexpr std::uint64_t kLength = 9;

class EmittedTails : public AssemblerTest {
 public:
  // Each entry has a cell, and its index as the hash.
  void expect_filled(Ref object) {
    const Root root(heap, object);
    heap.collect();
    ASSERT_EQ(mutator.array_length(root.ref()), kLength);
    for (std::uint64_t i = 0; i < kLength; ++i) {
      EXPECT_EQ(number_of(mutator.load_ref(root.ref(), item[i])), i);
      EXPECT_EQ(root.ref().at<std::uint64_t>(hash[i].offset), i);
      EXPECT_EQ(mutator.load(root.ref(), copy[i]), mutator.load(root.ref(), item[i]));
    }
  }

  const Type& map =
      heap.define_type({.name = "Map",
                        .fields = {ref("meta")},
                        .tail = {data("hash"), ref("item"), weak_ref("copy"), data("more", 4)}});
  const TailField hash = map.tail("hash");
  const TailField item = map.tail("item");
  const TailField copy = map.tail("copy");

  // Goes down from `index`, which starts as the length.
  void fill(Emitter& e, Reg object, Reg index, Reg fresh, Reg value, const Safepoint& at) {
    detail::Builder& b = e.builder();
    const Label next_entry = e.new_label();
    e.allocate_array(object, map, index);
    e.bind(next_entry);
    b.sub(index, index, 1);
    e.allocate(fresh, cell, at);
    b.store({fresh, number.offset}, index);
    e.box(value, fresh);
    e.store(object, item, index, value);
    e.load(value, object, item, index);
    e.store(object, copy, index, value);
    e.element_address(fresh, object, hash, index);
    b.store({fresh}, index);
    b.branch(index, Cond::kNotEqual, 0, next_entry);
  }
};
INSTANTIATE_TEST_SUITE_P(, EmittedTails, testing::ValuesIn(assembler_settings()), setting_name);

TEST_P(EmittedTails, InAnAssembler) {
  begin("fill", {kSaved[0], kSaved[1], kSaved[2], kSaved[3]});
  ops.move(kSaved[1], kLength);
  fill(gc, kSaved[0], kSaved[1], kSaved[2], kSaved[3], {.live_refs = {kSaved[0]}});
  end_with(kSaved[0]);
  expect_filled(run(load(gc)));
}

TEST_P(EmittedTails, InACompiler) {
  Compiling<> c(heap.config());
  c.begin("fill");
  const Reg object = c.ref();
  fill(c.gc, object, c.word(kLength), c.word(), c.value(), {});
  c.end(object);
  expect_filled(run(load(c.gc)));
}

}  // namespace
}  // namespace weir::test
