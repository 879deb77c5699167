// Heap dumps, in formats that existing tools open. docs/dumps.md has the formats and their limits.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "weir/error.h"
#include "weir/value.h"

namespace weir {

class Heap;
class Mutator;
class StableIds;

enum class DumpFormat : std::uint8_t {
  kRawHeap1,      // OpenHarmony's rawheap, with weak edges
  kRawHeap2,      // ... without them: the smallest and fastest
  kHeapSnapshot,  // JSON for Chrome DevTools and memlab, of any size
};

// "rawheap1", "rawheap2", "heapsnapshot". The parser throws an Error that lists them.
std::string_view name_of(DumpFormat format);
DumpFormat parse_dump_format(std::string_view name);

// Told now and then how far a phase of long work has come. `total` is 0 if it is unknown.
using DumpProgress =
    std::function<void(std::string_view phase, std::uint64_t done, std::uint64_t total)>;

// The callbacks run while every other thread is stopped. They may read objects, and must not
// allocate in the heap, store into it, or wait for another mutator. One that throws ends the dump.
struct DumpOptions {
  // By default kRawHeap2, unless the file's name ends in .heapsnapshot.
  std::optional<DumpFormat> format = {};

  // Without it, ids are fresh: 3, 5, 7 and so on, in address order.
  StableIds* stable_ids = nullptr;
  // Puts the identity hash of each object that has one in the upper half of its id.
  bool hash_in_ids = false;

  // An object's own name, or "" for its type's. It may be asked twice, and must answer the same.
  std::function<std::string(Ref)> object_name = {};
  // The memory that an object owns outside the heap.
  std::function<std::uint64_t(Ref)> native_bytes = {};
  DumpProgress progress = {};
};

struct DumpStats {
  std::uint64_t objects = 0;
  std::uint64_t heap_bytes = 0;  // their size in the heap
  std::uint64_t file_bytes = 0;
};

// Writes all that the roots reach. Needs a thread that is attached and not parked. The dump itself
// moves nothing and allocates nothing in the heap, but another thread may collect before it starts.
//
// Throws an Error if the heap is beyond the format's limits (kInvalid), or if writing fails
// (kSystem). `file` is then as it was before, and the heap is usable.
DumpStats dump_heap(Mutator& mutator, const std::filesystem::path& file,
                    const DumpOptions& options = {});

// Ids that an object keeps from one dump to the next, however it moves, and that no other object
// ever gets. They keep nothing alive. Destroy this before its heap.
class StableIds {
 public:
  explicit StableIds(Heap& heap);
  StableIds(const StableIds&) = delete;
  StableIds& operator=(const StableIds&) = delete;
  ~StableIds();

  struct Table;  // opaque
  Table& table() { return *table_; }

 private:
  std::unique_ptr<Table> table_;
};

// A dump that is asked for where no exception may pass, and its outcome.
struct DumpRequest {
  std::filesystem::path file;
  DumpOptions options = {};

  // Each attempt sets one of these, and clears the other.
  std::optional<DumpStats> stats = {};
  std::optional<Error> error = {};
};

// dump_heap() for emitted code, which calls it through Emitter::call_runtime so that its frames and
// registers are roots. Gives 1, or 0 on failure. Never throws.
std::uint64_t dump_from_code(Thread thread, DumpRequest* request) noexcept;

// While this lives, the first allocation that finally fails dumps the heap, with fresh ids, and
// then fails as usual. Destroy it before its heap.
class DumpOnExhaustion {
 public:
  // `done` runs on the thread whose allocation failed, and must not throw. Without it, one line on
  // stderr tells the outcome.
  DumpOnExhaustion(Heap& heap, std::filesystem::path file, DumpOptions options = {},
                   std::function<void(const DumpRequest&)> done = {});
  DumpOnExhaustion(const DumpOnExhaustion&) = delete;
  DumpOnExhaustion& operator=(const DumpOnExhaustion&) = delete;
  ~DumpOnExhaustion();

  // Lets the next failure dump again, over the same file. From any thread.
  void rearm();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace weir
