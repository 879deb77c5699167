#include "weir/dump.h"

#include <atomic>
#include <cstdio>
#include <exception>
#include <memory>
#include <new>

#include "src/dump/live_graph.h"
#include "src/dump/text.h"
#include "weir/detail/message.h"

namespace weir {
namespace {

DumpFormat format_by_extension(const std::filesystem::path& file) {
  return file.extension() == ".heapsnapshot" ? DumpFormat::kHeapSnapshot : DumpFormat::kRawHeap2;
}

// Made beforehand, since a copy of an Error needs no memory.
const Error kNoMemoryForDump("the system has no more memory", Error::Kind::kSystem);

// Turns whatever a dump or its callbacks throw into the request's error.
void attempt_dump(Mutator& mutator, DumpRequest& request) noexcept try {
  request.stats.reset();
  request.error.reset();
  try {
    request.stats = dump_heap(mutator, request.file, request.options);
  } catch (const Error& error) {
    request.error = error;
  } catch (const std::bad_alloc&) {
    request.error = kNoMemoryForDump;
  } catch (const std::exception& error) {
    request.error.emplace(detail::concat("a callback of the dump threw: ", error.what()));
  } catch (...) {
    request.error.emplace("a callback of the dump threw");
  }
} catch (const std::bad_alloc&) {
  request.error = kNoMemoryForDump;
}

void print_exhaustion_outcome(const DumpRequest& request) {
  const std::string outcome =
      request.stats
          ? detail::concat("dumped ", request.stats->objects, " objects to ", request.file.native())
          : detail::concat("the dump failed: ", request.error->what());
  std::fprintf(stderr, "weir: the heap is exhausted; %s\n", dump::printable(outcome).c_str());
}

}  // namespace

DumpStats dump_heap(Mutator& mutator, const std::filesystem::path& file,
                    const DumpOptions& options) try {
  if (options.stable_ids != nullptr && &options.stable_ids->table().heap != &mutator.heap()) {
    detail::refuse("DumpOptions::stable_ids belongs to another heap");
  }
  const DumpFormat format = options.format.value_or(format_by_extension(file));
  dump::OutputFile out(file);
  const dump::LiveGraph graph(mutator.heap(), options);
  if (format == DumpFormat::kHeapSnapshot) {
    dump::write_snapshot(graph, out);
  } else {
    dump::write_rawheap(graph, format, out);
  }
  out.commit();
  return {.objects = graph.reachable().object_count,
          .heap_bytes = graph.reachable().size_bytes,
          .file_bytes = out.size_bytes()};
} catch (const std::bad_alloc&) {
  dump::throw_file_error("write", file, ENOMEM);
}

std::uint64_t dump_from_code(Thread thread, DumpRequest* request) noexcept {
  attempt_dump(Mutator::of(thread), *request);
  return request->stats ? 1 : 0;
}

StableIds::StableIds(Heap& heap) : table_(std::make_unique<Table>(heap)) {}
StableIds::~StableIds() = default;

// The hook owns all that it uses, since a call of it may outlast the registration.
struct DumpOnExhaustion::State {
  std::shared_ptr<std::atomic<bool>> is_armed = std::make_shared<std::atomic<bool>>(true);
  Registration hook = {};
};

DumpOnExhaustion::DumpOnExhaustion(Heap& heap, std::filesystem::path file, DumpOptions options,
                                   std::function<void(const DumpRequest&)> done)
    : state_(std::make_unique<State>()) {
  // A table of ids would take more memory than the dump, just when there is none.
  options.stable_ids = nullptr;
  if (!done) done = print_exhaustion_outcome;
  state_->hook = detail::add_exhaustion_hook(
      heap, [is_armed = state_->is_armed, file = std::move(file), options = std::move(options),
             done = std::make_shared<decltype(done)>(std::move(done))](const Exhaustion& failure) {
        if (!is_armed->exchange(false)) return;
        DumpRequest request{file, options};
        attempt_dump(failure.mutator, request);
        (*done)(request);
      });
}

DumpOnExhaustion::~DumpOnExhaustion() { *state_->is_armed = false; }

void DumpOnExhaustion::rearm() { *state_->is_armed = true; }

}  // namespace weir
