// Heap dumps.
#include "weir/dump.h"

#include "capi/bridge.h"

using namespace weir::capi;

struct weir_stable_ids {
  weir::StableIds ids;
};

namespace weir::capi {
namespace {

DumpOptions dump_options(const weir_dump_options& given) {
  if (given.flags > WEIR_DUMP_HASH_IN_IDS) detail::refuse("options->flags has an unknown bit");
  DumpOptions options{.hash_in_ids = (given.flags & WEIR_DUMP_HASH_IN_IDS) != 0};
  if (given.format != nullptr) options.format = parse_dump_format(given.format);
  if (given.stable_ids != nullptr) options.stable_ids = &given.stable_ids->ids;

  void* const context = given.context;
  if (const auto name_of = given.object_name) {
    options.object_name = [name_of, context](Ref object) -> std::string {
      const char* const name = name_of(context, to_c(object));
      return name != nullptr ? name : "";
    };
  }
  if (const auto bytes_of = given.native_bytes)
    options.native_bytes = [bytes_of, context](Ref object) {
      return bytes_of(context, to_c(object));
    };
  if (const auto progress = given.progress) {
    options.progress = [progress, context](std::string_view phase, std::uint64_t done,
                                           std::uint64_t total) {
      progress(context, Terminated(phase).c_str(), done, total);
    };
  }
  return options;
}

}  // namespace
}  // namespace weir::capi

weir_status weir_dump(weir_thread* thread, const char* file, const char* format) {
  if (format == nullptr) return report(WEIR_INVALID, "format is NULL");
  const weir_dump_options options = {sizeof options, format};
  return weir_dump_with(thread, file, &options, nullptr);
}

weir_status weir_dump_with(weir_thread* thread, const char* file, const weir_dump_options* options,
                           weir_dump_stats* stats) {
  return guarded_wait([&] {
    if (stats != nullptr) give({}, stats, "stats");
    const weir::DumpStats made = weir::dump_heap(
        mutator_of(required(thread, "thread")), required(file, "file"),
        dump_options(options != nullptr ? current(options, "options") : weir_dump_options{}));
    if (stats != nullptr) give({0, made.objects, made.heap_bytes, made.file_bytes}, stats, "stats");
  });
}

weir_status weir_stable_ids_new(weir_heap* heap, weir_stable_ids** ids) {
  return guarded([&] {
    weir_stable_ids*& result = output(ids, "ids");
    result = new weir_stable_ids{weir::StableIds(required(heap, "heap")->heap)};
  });
}

void weir_stable_ids_free(weir_stable_ids* ids) {
  const Uncancellable uncancellable;
  delete ids;
}
