// weir-code: loads many small functions one at a time, and prints what that costs as
// `key=value ...`. Times are in nanoseconds.
#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <fstream>
#include <numeric>
#include <random>

#include "jit/host/host_emitter.h"
#include "stubs/builder.h"
#include "tools/command.h"
#include "tools/resident_size.h"
#include "weir/heap.h"

namespace weir::bench {
namespace {

using detail::kRegisters;

// Each figure is the mean of at least this many operations.
constexpr std::size_t kOperations = 20'000;
// How many functions go and come back at a time.
constexpr std::size_t kBatch = 100;

struct Arguments {
  std::uint64_t functions = 100'000;
  bool plain = false;
};

struct Thrown {};
[[noreturn, gnu::noinline]] void throw_thrown() { throw Thrown{}; }

class Stopwatch {
 public:
  void time(std::size_t operations, const auto& action) {
    const auto start = std::chrono::steady_clock::now();
    action();
    total_ += std::chrono::steady_clock::now() - start;
    operations_ += operations;
  }
  bool has_enough() const { return operations_ >= kOperations; }
  double mean_ns() const { return total_.count() / static_cast<double>(operations_); }

 private:
  std::chrono::duration<double, std::nano> total_{};
  std::size_t operations_ = 0;
};

std::ptrdiff_t mapping_count() {
  std::ifstream maps("/proc/self/maps");
  return std::count(std::istreambuf_iterator<char>(maps), {}, '\n');
}

class Functions {
 public:
  explicit Functions(const Arguments& arguments) : codes_(arguments.functions) {
    options_.space = arguments.plain ? nullptr : &space_;
    emit(false);
  }

  void measure() {
    measure_size();
    measure_throws();
    measure_replacement();
    measure_fill_and_drain();
    measure_patches();
    fmt::print("\n");
  }

 private:
  // (Thread, Ref) allocates a box for the Ref, and calls something that throws.
  void emit(bool has_site) {
    const auto gc = make_host_emitter(detail::Assembler::kAsmjit, heap_.config(), options_);
    const Reg item = kRegisters.saved[0];
    gc->begin_function("method", FrameInfo::with(0, {kRegisters.thread, item}));
    gc->builder().move(kRegisters.thread, kRegisters.scratch[0]);
    gc->builder().move(item, kRegisters.scratch[1]);
    gc->allocate(kRegisters.result, box_, {.live_refs = {item}});
    gc->store(kRegisters.result, box_.field("item"), item);
    if (has_site) site_ = gc->new_call_site(Address::of(throw_thrown));
    gc->call_runtime(has_site ? Callee(site_) : Callee(Address::of(throw_thrown)));
    gc->leave();
    gc->end_function();
    gc->flush_cold_paths();
    bytes_ = gc->bytes();
    info_ = gc->info();
  }

  void load(std::size_t index) {
    CodeInfo info = info_;
    for (CodeRange& range : info.ranges) {
      if (range.name.starts_with("method")) range.name.insert(6, fmt::format("_{:06}", index));
    }
    codes_[index] = Code(bytes_, std::move(info));
    codes_[index].attach(heap_);
  }
  void load_all() {
    for (std::size_t index = 0; index < codes_.size(); ++index) load(index);
  }
  std::size_t any_index() { return random_() % codes_.size(); }

  static void catching(const auto& action) {
    try {
      action();
    } catch (const Thrown&) {
      return;
    }
    throw Error("a function did not throw");
  }
  void throw_through(std::size_t index) {
    catching([&] { mutator_.call<void>(codes_[index].start(), mutator_.thread(), Ref()); });
  }

  // After a throw, so that what libgcc builds for its searches counts too.
  void measure_size() {
    catching(throw_thrown);
    const std::uint64_t before_kib = tools::resident_kib();
    load_all();
    catching(throw_thrown);
    const std::uint64_t grown_bytes = (tools::resident_kib() - before_kib) << 10;
    fmt::print("code_bytes={} memory_bytes={} mappings={}", bytes_.size(),
               grown_bytes / codes_.size() + sizeof(Code), mapping_count());
  }

  void measure_throws() {
    Stopwatch unrelated, through, after_load;
    while (!through.has_enough()) {
      unrelated.time(1, [] { catching(throw_thrown); });
      through.time(1, [this, index = any_index()] { throw_through(index); });
    }
    for (std::size_t i = 0; i < kOperations / 10; ++i) {
      const std::size_t index = any_index();
      load(index);
      after_load.time(1, [&] { throw_through(index); });
    }
    fmt::print(" throw_unrelated={:.0f} throw_through={:.0f} throw_after_load={:.0f}",
               unrelated.mean_ns(), through.mean_ns(), after_load.mean_ns());
  }

  void measure_replacement() {
    Stopwatch unloads, loads;
    std::vector<std::size_t> indexes(codes_.size());
    std::iota(indexes.begin(), indexes.end(), 0);
    const std::span batch(indexes.data(), kBatch);
    // Long enough to replace most of the functions, so that the loads come to fill holes.
    for (std::size_t done = 0; done < std::max(kOperations, codes_.size()); done += kBatch) {
      for (std::size_t& index : batch) std::swap(index, indexes[any_index()]);
      unloads.time(kBatch, [&] {
        for (const std::size_t index : batch) codes_[index] = {};
      });
      loads.time(kBatch, [&] {
        for (const std::size_t index : batch) load(index);
      });
    }
    fmt::print(" load_random={:.0f} unload_random={:.0f} mappings_after_random={}", loads.mean_ns(),
               unloads.mean_ns(), mapping_count());
  }

  void unload_all() {
    for (Code& code : codes_) code = {};
  }

  void measure_fill_and_drain() {
    Stopwatch unloads, loads;
    unload_all();
    while (!loads.has_enough()) {
      loads.time(codes_.size(), [&] { load_all(); });
      unloads.time(codes_.size(), [&] { unload_all(); });
    }
    fmt::print(" load_in_order={:.0f} unload_in_order={:.0f}", loads.mean_ns(), unloads.mean_ns());
  }

  void measure_patches() {
    emit(true);
    load_all();
    Stopwatch patches;
    while (!patches.has_enough()) {
      const Address target = codes_[any_index()].start();
      patches.time(1, [&, index = any_index()] { codes_[index].patch(site_, target); });
    }
    fmt::print(" patch={:.0f} mappings_after_patches={}", patches.mean_ns(), mapping_count());
  }

  Heap heap_{{.max_bytes = 16 << 20}};
  Mutator mutator_{heap_};
  const Type& box_ = heap_.define_type("Box", {ref("item")});
  CodeSpace space_;
  EmitterOptions options_ = detail::host_options();
  std::vector<std::uint8_t> bytes_;
  CodeInfo info_;
  CallSite site_;
  std::vector<Code> codes_;
  std::mt19937_64 random_{1};
};

}  // namespace
}  // namespace weir::bench

int main(int argc, char** argv) {
  weir::tools::Command command("weir-code", "Times loading many small functions", WEIR_VERSION);
  auto& arguments = command.state<weir::bench::Arguments>();
  command.number("--functions", "How many are loaded", arguments.functions, weir::bench::kBatch);
  command.flag("--plain", "Give each its own thunks, outside any CodeSpace", arguments.plain);
  command.on_run([&arguments] {
    weir::bench::Functions(arguments).measure();
    return weir::tools::Exit::kSuccess;
  });
  return static_cast<int>(command.run(argc, argv));
}
