// Builds a graph, dumps it once, and prints the cost as JSON. DumpPeer.java does the same on a JVM,
// and run.py compares them.
//
//   weir-dump-bench tree|web OBJECTS FORMAT FILE
#include <chrono>
#include <cinttypes>
#include <cstdio>
#include <ctime>
#include <fstream>
#include <string>

#include "tools/resident_size.h"
#include "weir/dump.h"
#include "weir/heap.h"

namespace {

// A complete binary tree. In a web, each node also refers to a random earlier one, and every third
// owns a byte array. Gives the root.
weir::Ref build_graph(weir::Mutator& mutator, bool is_web, std::uint64_t object_count) {
  weir::Heap& heap = mutator.heap();
  const weir::Type& node =
      heap.define_type("Node", {weir::ref("left"), weir::ref("right"), weir::ref("peer"),
                                weir::ref("payload"), weir::data("key")});
  const weir::Type& bytes = heap.define_data_array("Bytes", 1);
  const weir::Field children[] = {node.field("right"), node.field("left")};
  const weir::Field peer = node.field("peer");
  const weir::Field payload = node.field("payload");
  const weir::Field key = node.field("key");

  const std::uint64_t count = is_web ? object_count / 4 * 3 : object_count;
  const weir::Root nodes(heap, mutator.allocate_array(heap.array_of(node), count));
  const auto at = [&](std::uint64_t i) {
    return mutator.load_ref(mutator.element(nodes.ref(), i));
  };
  std::uint64_t random = 1;
  for (std::uint64_t i = 0; i < count; ++i) {
    const weir::Ref fresh = mutator.allocate(node);
    fresh.at<std::uint64_t>(key.offset) = i;
    mutator.store(mutator.element(nodes.ref(), i), fresh);
    if (i > 0) mutator.store(at((i - 1) / 2), children[i % 2], fresh);
    if (!is_web) continue;

    random = random * 6364136223846793005 + 1442695040888963407;
    mutator.store(fresh, peer, at((random >> 33) % (i + 1)));
    if (i % 3 != 0) continue;
    const weir::Ref array = mutator.allocate_array(bytes, 8 + i % 32);
    mutator.store(at(i), payload, array);
  }
  return at(0);
}

void reset_peak_resident_size() { std::ofstream("/proc/self/clear_refs") << "5"; }

void measure_dump(weir::Mutator& mutator, weir::DumpFormat format, const char* file) {
  reset_peak_resident_size();
  const std::uint64_t resident_bytes = weir::tools::resident_kib() * 1024;
  const std::clock_t cpu_start = std::clock();
  const auto start = std::chrono::steady_clock::now();

  const weir::DumpStats stats = weir::dump_heap(mutator, file, {.format = format});

  const std::chrono::duration<double, std::milli> wall = std::chrono::steady_clock::now() - start;
  const double cpu_ms = 1000.0 * static_cast<double>(std::clock() - cpu_start) / CLOCKS_PER_SEC;
  std::printf("{\"ms\": %.1f, \"cpu_ms\": %.1f, \"objects\": %" PRIu64 ", \"heap_bytes\": %" PRIu64
              ", \"extra_bytes\": %" PRIu64 "}\n",
              wall.count(), cpu_ms, stats.objects, stats.heap_bytes,
              weir::tools::peak_resident_kib() * 1024 - resident_bytes);
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 5) throw weir::Error("usage: weir-dump-bench tree|web OBJECTS FORMAT FILE");
  const std::uint64_t object_count = std::stoull(argv[2]);
  const weir::DumpFormat format = weir::parse_dump_format(argv[3]);

  // The JVM compresses its references too.
  const std::uint64_t heap_bytes = 80 * object_count + (64 << 20);
  weir::Heap heap(
      {.max_bytes = heap_bytes, .min_bytes = heap_bytes, .refs = weir::RefEncoding::kCompressed});
  weir::Mutator mutator(heap);
  const weir::Root root(heap, build_graph(mutator, argv[1] == std::string("web"), object_count));
  heap.collect();
  measure_dump(mutator, format, argv[4]);
} catch (const std::exception& error) {
  std::fprintf(stderr, "weir-dump-bench: %s\n", error.what());
  return 2;
}
