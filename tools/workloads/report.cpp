#include "tools/workloads/report.h"

#include <fmt/core.h>

#include "tools/quantity.h"
#include "tools/resident_size.h"
#include "tools/workloads/pause_log.h"

namespace weir::workloads {
namespace {

using std::chrono::nanoseconds;

double in_ms(nanoseconds time) { return std::chrono::duration<double, std::milli>(time).count(); }
double in_us(nanoseconds time) { return std::chrono::duration<double, std::micro>(time).count(); }

// How much a statistic grew from START to STOP.
template <class T>
T growth_of(const RunResult& result, T Statistics::* statistic) {
  return result.at_stop.*statistic - result.at_start.*statistic;
}

nanoseconds step_at(const RunResult& result, std::size_t per_mille) {
  return result.steps[result.steps.size() * per_mille / 1000];
}

double ns_per_operation(const RunResult& result) {
  return 1e6 * in_ms(result.elapsed) / static_cast<double>(result.n);
}

std::string_view mode_name(const RunOptions& options) {
  return options.mode == Mode::kJit ? "jit" : "interp";
}

}  // namespace

std::string summarise(const RunOptions& options, const RunResult& result,
                      const std::optional<TimedDump>& dump) {
  using tools::format_size;
  const auto grown = [&](auto statistic) { return growth_of(result, statistic); };
  std::string text;
  const auto line = [&](std::string_view label, const std::string& content) {
    text += fmt::format("{:<12} {}\n", label, content);
  };
  line(definition_of(options.workload).name,
       fmt::format("n = {}, {}, {} thread{}", result.n,
                   options.mode == Mode::kJit ? "emitted code" : "interpreter path",
                   options.threads, options.threads == 1 ? "" : "s"));
  line("heap", fmt::format("{}{}, {} collector, {} barrier, {} references",
                           options.is_heap_fixed ? "" : "at most ",
                           format_size(result.heap.max_bytes), name_of(result.heap.collector),
                           name_of(*result.heap.barrier), name_of(result.heap.refs)));
  line("checksum",
       fmt::format("{:016x}{}", result.checksum, result.is_checked ? " (correct)" : ""));
  line("time",
       fmt::format("{:.1f} ms, and {:.1f} ms of CPU", in_ms(result.elapsed), in_ms(result.cpu)));
  line("memory", fmt::format("{} allocated, {} promoted, {} resident at most",
                             format_size(grown(&Statistics::allocated_bytes)),
                             format_size(grown(&Statistics::promoted_bytes)),
                             format_size(tools::peak_resident_kib() << 10)));
  line("collections",
       fmt::format("{} young, {} full, {} concurrent", grown(&Statistics::young_collections),
                   grown(&Statistics::full_collections), grown(&Statistics::concurrent_cycles)));
  line("pauses",
       fmt::format("{:.1f} ms in all, the longest {:.2f} ms",
                   in_ms(grown(&Statistics::pause_total)), in_ms(result.at_stop.pause_max)));
  if (result.latency) {
    line("latency",
         fmt::format("the longest delay {:.2f} ms, and at least {:.0f}% of any {} ms to run",
                     in_ms(result.latency->longest_delay),
                     100 * result.latency->least_mutator_share, kShareWindow.count()));
  }
  if (!result.steps.empty()) {
    line("steps",
         fmt::format("median {:.1f} us, p99 {:.1f} us, p99.9 {:.1f} us, the longest {:.2f} ms",
                     in_us(step_at(result, 500)), in_us(step_at(result, 990)),
                     in_us(step_at(result, 999)), in_ms(result.steps.back())));
  }
  if (dump) {
    line("dump", fmt::format("{} objects, {} in {:.1f} ms", dump->stats.objects,
                             format_size(dump->stats.file_bytes), in_ms(dump->elapsed)));
  }
  return text;
}

std::string to_json(const RunOptions& options, const RunResult& result,
                    const std::optional<TimedDump>& dump) {
  const auto grown = [&](auto statistic) { return growth_of(result, statistic); };
  std::string json;
  const auto put = [&](std::string_view key, const auto& value) {
    json += fmt::format("{}\n  \"{}\": {}", json.empty() ? "{" : ",", key, value);
  };
  const auto put_name = [&](std::string_view key, std::string_view name) {
    put(key, fmt::format("\"{}\"", name));
  };
  const auto put_real = [&](std::string_view key, double value) {
    put(key, fmt::format("{:.3f}", value));
  };

  put_name("workload", definition_of(options.workload).name);
  put("n", result.n);
  put("scale", options.scale);
  put("threads", options.threads);
  put_name("mode", mode_name(options));
  put_name("collector", name_of(result.heap.collector));
  put_name("barrier", name_of(*result.heap.barrier));
  put_name("refs", name_of(result.heap.refs));
  put("heap_bytes", result.heap.max_bytes);
  put("min_heap_bytes", result.heap.min_bytes);
  put("workers", result.heap.workers);
  put("huge_pages", result.heap.huge_pages);

  put_name("checksum", fmt::format("{:016x}", result.checksum));
  put_real("ms", in_ms(result.elapsed));
  put_real("cpu_ms", in_ms(result.cpu));
  if (options.workload != Workload::kTrees) put_real("ns_per_op", ns_per_operation(result));
  put("peak_rss_kib", tools::peak_resident_kib());
  put_real("pause_max_ms", in_ms(result.at_stop.pause_max));
  put_real("pause_total_ms", in_ms(grown(&Statistics::pause_total)));
  if (result.latency) {
    put_real("delay_max_ms", in_ms(result.latency->longest_delay));
    put_real("least_mutator_share", result.latency->least_mutator_share);
  }
  put("young_collections", grown(&Statistics::young_collections));
  put("mixed_collections", grown(&Statistics::mixed_collections));
  put("full_collections", grown(&Statistics::full_collections));
  put("concurrent_cycles", grown(&Statistics::concurrent_cycles));
  put("pacing_holds", grown(&Statistics::pacing_holds));
  put("allocated_bytes", grown(&Statistics::allocated_bytes));
  put("copied_bytes", grown(&Statistics::copied_bytes));
  put("promoted_bytes", grown(&Statistics::promoted_bytes));
  if (!result.steps.empty()) {
    put_real("step_p50_us", in_us(step_at(result, 500)));
    put_real("step_p99_us", in_us(step_at(result, 990)));
    put_real("step_p999_us", in_us(step_at(result, 999)));
    put_real("step_max_ms", in_ms(result.steps.back()));
  }
  put_real("dump_ms", dump ? in_ms(dump->elapsed) : 0);
  return json + "\n}\n";
}

}  // namespace weir::workloads
