// The four workloads of bench/peers/README.md: what their two implementations share.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>

#include "jit/host/host_emitter.h"
#include "tools/workloads/delay_meter.h"
#include "weir/heap.h"

namespace weir::workloads {

using detail::Assembler;

struct CodeStyle {
  Assembler assembler = Assembler::kAsmjit;
  bool stress = false;  // every stress mode of EmitterOptions
};

enum class Workload : std::uint8_t { kTrees, kChurn, kLru, kAlloc };

struct Definition {
  Workload workload;
  std::string_view name;
  std::uint64_t n;
  std::uint64_t warm_up_n;
  std::uint64_t max_n;
  std::uint64_t heap_bytes;
  std::uint64_t checksum;  // for `n`, unscaled
};

inline constexpr std::array<Definition, 4> kDefinitions{{
    {Workload::kTrees, "trees", 18, 16, 30, 96 << 20, 0xd5ec6fa230191606},
    {Workload::kChurn, "churn", 10'000'000, 1'000'000, 1'000'000'000'000, 120 << 20,
     0xe98d5e9151f20072},
    {Workload::kLru, "lru", 1'000'000, 100'000, 10'000'000'000, 600 << 20, 0x3d412b1f3afad8f4},
    {Workload::kAlloc, "alloc", 102'400'000, 20'480'000, 1'000'000'000'000, 32 << 20,
     0x4650dd7d6cbb7c00},
}};

constexpr const Definition& definition_of(Workload workload) {
  return kDefinitions[static_cast<std::size_t>(workload)];
}

inline constexpr std::uint64_t kNextMultiplier = 6364136223846793005;
inline constexpr std::uint64_t kNextIncrement = 1442695040888963407;
inline constexpr std::uint64_t kMixMultiplier = 1099511628211;
inline constexpr std::uint64_t kAnchorValue = 7;
inline constexpr std::uint64_t kPayloadDepth = 4;
inline constexpr std::uint64_t kKeysPerEntry = 4;
inline constexpr std::uint64_t kStepOperations = 100;
inline constexpr std::uint64_t kRingSlots = 1024;
// pick() takes a table size of 32 bits.
inline constexpr double kMaxScale = 4000;

// Node, and Item, which also has a value.
struct TreeType {
  const Type& type;
  Field left, right;
  std::optional<Field> value;
};
struct CellType {
  const Type& type;
  Field ref, value;
};
struct EntryType {
  const Type& type;
  Field prev, next, payload, key;
};
struct SmallType {
  const Type& type;
  Field a, b, c;
};

// The workloads' types on one heap, and the sizes of their tables.
struct Schema {
  Schema(Heap& heap, double scale);

  TreeType node, item;
  CellType cell;
  EntryType entry;
  SmallType small;
  const Type& cell_table;
  const Type& entry_table;
  const Type& small_table;
  std::uint64_t churn_slots;
  std::uint64_t lru_entries;
  std::uint64_t lru_keys;
};

// Thrown when an allocation fails, through emitted frames too.
struct HeapExhausted {};

// Told when a workload reaches a mark of its definition. All but step() and advance() may collect
// and throw.
class Marks {
 public:
  virtual void collect() = 0;
  virtual void start() = 0;
  virtual void step() = 0;
  virtual void advance(std::uint64_t work) = 0;  // as DelayMeter::advance
  virtual void stop() = 0;

 protected:
  ~Marks() = default;
};

// Whether a program calls Marks::advance from START to STOP.
enum class Progress : std::uint8_t { kSilent, kReported };

// Runs a workload once, and gives its checksum. Several threads may run one program at once.
using Program = std::function<std::uint64_t(Mutator&, Marks&, std::uint64_t n)>;

// C++ on the interpreter path, with its references on the shadow stack. `schema` must outlive it.
Program interpreted(Workload workload, const Schema& schema, Progress progress = Progress::kSilent);
// Emitted code, with its references in registers and stack-mapped frames. `heap` must outlive it.
Program compiled(Workload workload, const Schema& schema, Heap& heap, const CodeStyle& style,
                 Progress progress = Progress::kSilent);

}  // namespace weir::workloads
