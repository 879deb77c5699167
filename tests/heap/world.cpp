#include "tests/heap/world.h"

#include <algorithm>
#include <latch>

namespace weir::test {

HeapOptions checked(std::uint64_t max_bytes) {
  return {.max_bytes = max_bytes,
          .workers = 1,
          .verify = true,
          .stress = {.poison = true},
          .tenure_age = 0,
          .huge_pages = false};
}

HeapOptions stepped(std::uint64_t max_bytes) {
  HeapOptions options = checked(max_bytes);
  options.collector = Collector::kLowPause;
  options.manual_marking = true;
  return options;
}

std::vector<HeapOptions> all_setups(const HeapOptions& base) {
  std::vector<HeapOptions> setups;
  for (const Collector collector : {Collector::kThroughput, Collector::kLowPause}) {
    for (const auto barrier :
         {Barrier::kCard, Barrier::kCardCond, Barrier::kG1, Barrier::kG1Lean}) {
      if (collector == Collector::kLowPause && !has_satb(barrier)) continue;
      for (const RefEncoding refs :
           {RefEncoding::kRaw, RefEncoding::kCompressed, RefEncoding::kTagged, RefEncoding::kNanBox,
            RefEncoding::kTagged32}) {
        HeapOptions& setup = setups.emplace_back(base);
        setup.collector = collector;
        setup.barrier = barrier;
        setup.refs = refs;
        setup.manual_marking = base.manual_marking && collector == Collector::kLowPause;
      }
    }
  }
  return setups;
}

std::vector<HeapOptions> low_pause_setups() {
  std::vector<HeapOptions> setups = all_setups(stepped());
  std::erase_if(setups, [](const HeapOptions& setup) { return !setup.manual_marking; });
  return setups;
}

std::string setup_name(const HeapOptions& options) {
  std::string name(name_of(options.collector));
  name.append("_").append(name_of(*options.barrier)).append("_").append(name_of(options.refs));
  std::ranges::replace(name, '-', '_');
  return name;
}

std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

World::World(const HeapOptions& options)
    : heap(options),
      node(heap.define_type("Node", {ref("left"), ref("right"), data("number")})),
      table(heap.define_ref_array("Table")),
      bytes(heap.define_data_array("Bytes", 1)),
      left(node.field("left")),
      right(node.field("right")),
      mutator(heap, "main"),
      number_offset_(node.field("number").offset) {}

Ref World::make(std::uint64_t number) {
  const Ref object = mutator.allocate(node);
  if (object) object.at<std::uint64_t>(number_offset_) = number;
  return object;
}

Root World::hold_old(std::uint64_t number) {
  Root root = hold(number);
  while (heap.is_young(root.ref())) heap.collect_young();
  return root;
}

Root World::make_list(std::uint64_t length) {
  Root list(heap);
  for (std::uint64_t i = 1; i <= length; ++i) {
    const Ref head = make(i);
    if (!head) break;
    mutator.store(head, left, list.value(), kFresh);
    list.set(head);
  }
  return list;
}

Root World::make_tree(int depth) { return {heap, grow_tree(depth, 1)}; }

Ref World::grow_tree(int depth, std::uint64_t number) {
  if (depth == 0) return {};
  ShadowFrame<2> children(mutator);
  children[0].set(grow_tree(depth - 1, 2 * number));
  children[1].set(grow_tree(depth - 1, 2 * number + 1));
  const Ref parent = make(number);
  mutator.store(parent, left, children[0].value(), kFresh);
  mutator.store(parent, right, children[1].value(), kFresh);
  return parent;
}

Root World::make_table(std::uint64_t length) {
  Root holder(heap, mutator.allocate_array(table, length));
  for (std::uint64_t i = 0; i < length; ++i) put(holder, i, i + 1);
  return holder;
}

void World::put(const Root& holder, const Field& field, std::uint64_t number) {
  const Ref object = make(number);
  mutator.store(holder.ref(), field, object);
}

void World::put(const Root& holder, std::uint64_t index, std::uint64_t number) {
  const Ref object = make(number);
  mutator.store(mutator.element(holder.ref(), index), object);
}

void World::make_garbage(std::uint64_t size_bytes) {
  for (std::uint64_t i = 0; i < size_bytes / kKiB; ++i) {
    mutator.allocate_array(bytes, kKiB - kArrayDataOffset);
  }
}

std::uint64_t World::churn(const Root& holder, std::uint64_t steps,
                           const std::function<void()>& now_and_then) {
  std::vector<std::uint64_t> sums(mutator.array_length(holder.ref()));
  for (std::size_t i = 0; i < sums.size(); ++i) sums[i] = sum(get(holder.ref(), i));
  std::uint64_t random = 1;
  for (std::uint64_t step = 0; step < steps; ++step) {
    random = random * 6364136223846793005 + 1442695040888963407;
    const std::uint64_t index = (random >> 33) % sums.size();
    put(holder, index, step);
    const Ref tail = make(3);
    mutator.store(get(holder.ref(), index), right, tail);
    sums[index] = step + 3;
    if (now_and_then && step % 1000 == 0) now_and_then();
  }
  std::uint64_t total = 0;
  for (const std::uint64_t part : sums) total += part;
  return total;
}

void World::run_background_marking() {
  struct Waiter final : Listener {
    explicit Waiter(const Heap& watched) : heap(watched) {}
    void on_pause(const PauseInfo& pause) override {
      if (pause.kind == Phase::kRemark && !heap.is_marking()) ended.count_down();
    }
    const Heap& heap;
    std::latch ended{1};
  } waiter(heap);
  const Registration listening = heap.add_listener(waiter);
  heap.start_marking();
  const Parked parked(mutator);
  waiter.ended.wait();
}

std::uint64_t World::number(Ref object) const { return object.at<std::uint64_t>(number_offset_); }

Ref World::get(Ref array, std::uint64_t index) const {
  return mutator.load_ref(mutator.element(array, index));
}

void World::thin_out(Ref array, std::uint64_t step) const {
  for (std::uint64_t i = 0; i < mutator.array_length(array); ++i) {
    if (i % step != 0) mutator.store_null(mutator.element(array, i));
  }
}

std::uint64_t World::sum(Ref object) const {
  std::uint64_t total = 0;
  if (object && &heap.type_of(object) == &table) {
    for (std::uint64_t i = 0; i < mutator.array_length(object); ++i) total += sum(get(object, i));
    return total;
  }
  for (; object; object = get(object, left)) total += number(object) + sum(get(object, right));
  return total;
}

std::uint64_t World::count(const Type& type) {
  std::uint64_t total = 0;
  heap.for_each_object([&](Ref object) { total += &heap.type_of(object) == &type ? 1 : 0; });
  return total;
}

}  // namespace weir::test
