// A small heap in which every collection moves and checks all that it can, and code for it.
#pragma once

#include <gtest/gtest.h>

#include <optional>

#include "tests/llvm/ir_text.h"
#include "tests/llvm/text_module.h"
#include "tests/orc/jit.h"

namespace weir::test {

inline HeapOptions moving_heap(RefEncoding refs = RefEncoding::kRaw,
                               Barrier barrier = Barrier::kCard) {
  return {.max_bytes = 4 << 20,
          .collector = has_satb(barrier) ? Collector::kLowPause : Collector::kThroughput,
          .barrier = barrier,
          .refs = refs,
          .workers = 1,
          .verify = true,
          .stress = {.always_move = true, .poison = true},
          .manual_marking = has_satb(barrier),
          .region_bytes = 16 << 10,
          .huge_pages = false};
}

class World {
 public:
  explicit World(HeapOptions options = moving_heap()) : heap(std::move(options)) {}

  // Besides the forms of ir_text.h, `text` may use
  //   @Pair, @Array, @Bytes          the types below
  //   FIRST, SECOND, WEAK, ID        the offsets of a pair's fields
  //   BEGIN                          which names %thread as the thread
  //   @collect, @collect_young       runtime functions of the thread
  std::unique_ptr<TextModule> parse(std::string text, Isa isa = kHostIsa) const {
    for (const auto& [word, field] :
         {std::pair{"FIRST", first}, {"SECOND", second}, {"WEAK", weak}, {"ID", id}}) {
      text = replaced(text, word, std::to_string(field.offset));
    }
    text = replaced(text, "BEGIN", "call void @weir.use_thread(ptr %thread)") + R"(
      @Pair = external constant i8
      @Array = external constant i8
      @Bytes = external constant i8
      declare void @collect(ptr) "weir-runtime"
      declare void @collect_young(ptr) "weir-runtime")";
    auto module = std::make_unique<TextModule>(text, isa);
    ir::define_type(**module, "Pair", pair);
    ir::define_type(**module, "Array", array);
    ir::define_type(**module, "Bytes", bytes);
    return module;
  }

  // How often O2 runs: never, before lowering, or also after it.
  enum class O2 : std::uint8_t { kNever, kBefore, kTwice };

  std::unique_ptr<TextModule> lower(const std::string& text, O2 o2, Isa isa = kHostIsa) {
    std::unique_ptr<TextModule> module = parse(text, isa);
    ir::prepare(**module, heap.config());
    if (o2 != O2::kNever) module->run_passes();
    optimized = module->text();
    ir::lower(**module, heap.config(), lower_options);
    if (o2 == O2::kTwice) module->run_passes();
    return module;
  }

  Jit& jit() {
    if (jit_) return *jit_;
    jit_.emplace(heap);
    jit_->define("collect", Address::of(+[](Thread t) { Mutator::of(t).heap().collect(); }));
    jit_->define("collect_young",
                 Address::of(+[](Thread t) { Mutator::of(t).heap().collect_young(); }));
    return *jit_;
  }
  // Gives @main.
  Address compile(const std::string& text, O2 o2) {
    jit().add(lower(text, o2)->text(), OptLevel::kLowered);
    return jit().find("main");
  }
  template <class Result = std::uint64_t>
  Result call(Address function, auto... arguments) {
    return mutator.call<Result>(function, mutator.thread(), arguments...);
  }

  Ref new_pair(std::uint64_t its_id) {
    const Ref object = mutator.allocate(pair);
    object.at<std::uint64_t>(id.offset) = its_id;
    return object;
  }
  std::uint64_t id_of(Ref object) const { return object.at<std::uint64_t>(id.offset); }

  Heap heap;
  const Type& pair =
      heap.define_type("Pair", {ref("first"), ref("second"), weak_ref("weak"), data("id")});
  const Type& array = heap.array_of(pair);
  const Type& bytes = heap.define_data_array("Bytes", 1);
  const Field first = pair.field("first");
  const Field second = pair.field("second");
  const Field weak = pair.field("weak");
  const Field id = pair.field("id");
  Mutator mutator{heap};

  ir::LowerOptions lower_options;
  std::string optimized;  // the last module, just before it was lowered

 private:
  std::optional<Jit> jit_;
};

inline constexpr std::array kEveryO2{World::O2::kNever, World::O2::kBefore, World::O2::kTwice};

// Runs `body(world, o2)` in a new world for each pipeline.
void for_each_pipeline(const HeapOptions& options, const auto& body) {
  for (const World::O2 o2 : kEveryO2) {
    SCOPED_TRACE(detail::concat(name_of(options.refs), ", O2 ", static_cast<int>(o2), " times"));
    World world(options);
    body(world, o2);
  }
}

}  // namespace weir::test
