// How a heap is made. Every field has a default; docs/collectors.md says when to change one.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>

#include "weir/ref_codec.h"
#include "weir/vm_config.h"

namespace weir {

class Mutator;
class Type;

enum class Collector : std::uint8_t {
  kThroughput,  // young copying and full compaction, both in pauses
  kLowPause,    // also marks concurrently, and evacuates old regions a few at a time
};

// "throughput", "low-pause". The parser throws an Error that lists them.
std::string_view name_of(Collector collector);
Collector parse_collector(std::string_view name);

// An allocation that is about to fail, after every kind of collection and all growth.
struct Exhaustion {
  Mutator& mutator;
  const Type& type;
  std::uint64_t size_bytes;
};

// Modes that make a missing root or barrier fail at once.
struct StressOptions {
  std::uint32_t collect_every = 0;  // collects before every nth allocation; 0 for never
  bool always_move = false;         // each collection moves all that it can
  bool poison = false;              // freed memory is filled with kPoisonByte

  // Limits that make the collector's own rare paths common.
  std::optional<std::uint64_t> copy_limit_objects = {};  // copy space ends after so many a pause
  std::optional<std::uint32_t> work_stack_entries =
      {};  // mark and copy stacks overflow beyond this
  std::uint32_t promote_every =
      0;  // every nth young collection promotes in bulk, if allocation asks

  static constexpr std::uint8_t kPoisonByte = 0xdb;
  static constexpr StressOptions all() {
    return {.collect_every = 1, .always_move = true, .poison = true};
  }
};

struct HeapOptions {
  // All generations and copy space together, rounded up to whole regions. The heap never has more
  // resident, though it reserves more address space.
  std::uint64_t max_bytes = std::uint64_t{256} << 20;
  // The size at the start, below which the heap never shrinks. By default 32 MiB, or max_bytes.
  std::uint64_t min_bytes = 0;

  Collector collector = Collector::kThroughput;
  std::optional<Barrier> barrier = {};  // by default `card`, or `g1-lean` for low-pause
  RefEncoding refs = RefEncoding::kRaw;
  // Replaces `refs` with custom tags, such as RefCodec::tagged(3, 2). The heap chooses any base.
  std::optional<RefCodec> tags = {};

  std::uint32_t workers = 0;  // threads that work in a pause; by default one a core, up to 8
  std::chrono::microseconds pause_target = std::chrono::milliseconds(10);  // low-pause only

  // Runs on the allocating thread, which may use the heap, drop roots or dump. If it returns true
  // the heap collects and tries once more. It must not throw into emitted code that has no frame.
  std::function<bool(const Exhaustion&)> on_exhaustion = {};
  // Takes one line for each pause, without a line end.
  std::function<void(std::string_view)> log = {};

  // Checks the heap before and after each pause, and aborts with what Heap::verify would return.
  bool verify = false;
  StressOptions stress = {};
  // Low-pause: no background thread. Cycles start and advance only by Heap::start_marking and kin.
  bool manual_marking = false;

  // ---- Seldom needed

  std::uint64_t young_bytes = 0;   // allocation between young collections; by default it adapts
  std::uint64_t region_bytes = 0;  // a power of two, 16 KiB to 32 MiB; by default from max_bytes
  // The young collections that an object survives before it is promoted, up to 15. By default it
  // adapts, and the whole young generation is promoted in bulk while tracing it does not pay.
  std::optional<std::uint32_t> tenure_age = {};
  bool huge_pages = true;
  bool pretouch = false;  // faults in min_bytes at the start
  // Tries to place the card table so that its biased base is 0, and a compressed heap likewise.
  bool fixed_mappings = true;
  // Aborts, naming the thread, if one takes longer to reach a safepoint. 0 waits for ever.
  std::chrono::milliseconds safepoint_timeout = std::chrono::seconds(60);

  // ---- For native code, and for heaps that are nearly full

  // Any word in an attached thread's native frames or registers that points into an object, or one
  // past its end, keeps that object alive and in place. So C and C++ locals need no handles.
  bool conservative_stacks = false;
  // An allocation fails, as if the heap were exhausted, if three full collections in a row have
  // each traced more than so many bytes for each byte allocated since the one before. 0 for no
  // limit; 50 suits most programs.
  std::uint32_t overhead_limit = 0;

  // ---- For encodings with tags

  // What a weak field holds once its object has died, such as a language's nil. It is no reference.
  // A raw slot and a weak constant get 0 all the same.
  Value cleared_weak = {};
};

}  // namespace weir
