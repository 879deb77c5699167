#include "tools/workloads/runner.h"

#include <algorithm>
#include <atomic>
#include <barrier>
#include <cmath>
#include <ctime>
#include <exception>
#include <stdexcept>
#include <thread>
#include <utility>

#include "tools/quantity.h"
#include "tools/workloads/pause_log.h"
#include "tools/workloads/timeline.h"
#include "weir/detail/message.h"

namespace weir::workloads {
namespace {

std::uint64_t checked_n(const RunOptions& options) {
  const Definition& definition = definition_of(options.workload);
  if (options.n > definition.max_n) {
    detail::refuse("--n: ", definition.name, " takes at most ", definition.max_n);
  }
  return options.n != 0 ? options.n : definition.n;
}

// The definition's, or below its N the same share of the work.
std::uint64_t warm_up_n(const Definition& definition, std::uint64_t n) {
  if (n >= definition.n) return definition.warm_up_n;
  if (definition.workload != Workload::kTrees) {
    return std::max<std::uint64_t>(1, n * definition.warm_up_n / definition.n);
  }
  const std::uint64_t shallower = definition.n - definition.warm_up_n;
  return n > shallower ? n - shallower : 1;
}

// Keeps the definition's headroom when more is live.
std::uint64_t default_heap_bytes(const RunOptions& options, std::uint64_t n) {
  const Definition& definition = definition_of(options.workload);
  double growth = options.workload == Workload::kAlloc ? 1 : options.scale;
  if (options.workload == Workload::kTrees) {
    growth = std::exp2(static_cast<double>(n) - static_cast<double>(definition.n));
  }
  const double copies = std::max(1.0, growth * options.threads);
  return static_cast<std::uint64_t>(static_cast<double>(definition.heap_bytes) * copies);
}

HeapOptions heap_options_for(const RunOptions& options, std::uint64_t n) {
  HeapOptions heap = options.heap;
  heap.max_bytes = options.heap_bytes != 0 ? options.heap_bytes : default_heap_bytes(options, n);
  if (options.is_heap_fixed) heap.min_bytes = heap.max_bytes;
  if (options.stress) heap.stress = StressOptions::all();
  return heap;
}

Program program_for(const RunOptions& options, Heap& heap, const Schema& schema) {
  if (options.make_program) return options.make_program(heap, schema);
  const Progress progress = options.measures_latency ? Progress::kReported : Progress::kSilent;
  if (options.mode == Mode::kInterpreter) return interpreted(options.workload, schema, progress);
  return compiled(options.workload, schema, heap, {options.assembler, options.stress}, progress);
}

std::chrono::nanoseconds process_cpu_time() {
  timespec now{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
  return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
}

// Ends a thread's run because another has failed.
struct Abandoned {};

// What the threads of a run share. Only the first thread writes the measurements.
struct Team {
  const RunOptions& options;
  Heap& heap;
  const Program& program;
  RunResult& result;
  std::barrier<> meeting{options.threads};
  std::atomic<bool> has_failed = false;
  Clock::time_point started_at = {};
  std::chrono::nanoseconds cpu_at_start{};
};

// One thread's copy of the workload. The threads pass COLLECT, START and STOP together.
class Copy final : public Marks {
 public:
  Copy(Team& team, std::uint32_t index) : team_(team), index_(index) {}

  void run() noexcept {
    try {
      Timeline::name_this_thread(detail::concat("mutator ", index_ + 1));
      Mutator mutator(team_.heap);
      mutator_ = &mutator;
      const std::uint64_t n = team_.result.n;
      if (team_.options.workload == Workload::kLru) steps.reserve(n / kStepOperations);
      team_.program(mutator, *this, warm_up_n(definition_of(team_.options.workload), n));
      collect();
      is_measured_ = true;
      checksum = team_.program(mutator, *this, n);
    } catch (const Abandoned&) {
      withdraw();
    } catch (...) {
      failure = std::current_exception();
      withdraw();
    }
    mutator_ = nullptr;
  }

  void withdraw() {
    team_.has_failed = true;
    team_.meeting.arrive_and_drop();
  }

  void collect() override {
    together([&] { team_.heap.collect(); });
  }

  void start() override {
    if (!is_measured_) return;
    together([&] {
      team_.heap.reset_pause_max();
      team_.result.at_start = team_.heap.statistics();
      team_.cpu_at_start = process_cpu_time();
      team_.started_at = Clock::now();
    });
    last_step_ = Clock::now();
    delays_.start();
  }

  void step() override {
    if (!is_measured_) return;
    const Clock::time_point now = Clock::now();
    steps.push_back(now - std::exchange(last_step_, now));
  }

  void advance(std::uint64_t work) override { delays_.advance(work); }

  void stop() override {
    if (!is_measured_) return;
    longest_delay = delays_.stop();
    together([&] {
      team_.result.elapsed = Clock::now() - team_.started_at;
      team_.result.cpu = process_cpu_time() - team_.cpu_at_start;
      team_.result.at_stop = team_.heap.statistics();
      if (team_.options.at_stop) team_.options.at_stop(*mutator_);
    });
  }

  std::uint64_t checksum = 0;
  std::vector<std::chrono::nanoseconds> steps;
  std::chrono::nanoseconds longest_delay{};
  std::exception_ptr failure;

 private:
  // The first thread does `action` once all have arrived, and before any goes on.
  void together(const auto& action) {
    meet();
    if (index_ == 0) action();
    meet();
  }

  void meet() {
    const Parked parked(*mutator_);
    team_.meeting.arrive_and_wait();
    if (team_.has_failed) throw Abandoned();
  }

  Team& team_;
  std::uint32_t index_;
  bool is_measured_ = false;
  Mutator* mutator_ = nullptr;
  Clock::time_point last_step_;
  DelayMeter delays_;
};

void run_copies(std::vector<Copy>& copies) {
  std::vector<std::jthread> others;
  for (std::size_t i = 1; i < copies.size(); ++i) {
    try {
      others.emplace_back([&copy = copies[i]] { copy.run(); });
    } catch (const std::system_error&) {
      copies[i].failure = std::current_exception();
      copies[i].withdraw();
    }
  }
  copies.front().run();
}

void gather(const RunOptions& options, const std::vector<Copy>& copies, RunResult& result) {
  try {
    for (const Copy& copy : copies) {
      if (copy.failure) std::rethrow_exception(copy.failure);
    }
  } catch (const HeapExhausted&) {
    throw std::runtime_error(
        detail::concat("the heap of ", tools::format_size(result.heap.max_bytes),
                       " is exhausted; raise ", options.is_heap_fixed ? "--heap" : "--max-heap"));
  }
  result.checksum = copies.front().checksum;
  for (const Copy& copy : copies) {
    if (copy.checksum != result.checksum) {
      throw std::runtime_error(detail::concat("two threads reached the checksums ",
                                              detail::hex(result.checksum), " and ",
                                              detail::hex(copy.checksum)));
    }
    result.steps.insert(result.steps.end(), copy.steps.begin(), copy.steps.end());
  }
  std::ranges::sort(result.steps);
}

Latency latency_of(const Team& team, const std::vector<Copy>& copies, const PauseLog& pauses) {
  return {std::ranges::max_element(copies, {}, &Copy::longest_delay)->longest_delay,
          pauses.least_mutator_share(team.started_at, team.started_at + team.result.elapsed)};
}

void check_checksum(const RunOptions& options, RunResult& result) {
  const Definition& definition = definition_of(options.workload);
  result.is_checked = result.n == definition.n && options.scale == 1;
  if (result.is_checked && result.checksum != definition.checksum) {
    throw std::runtime_error(detail::concat("the checksum is ", detail::hex(result.checksum),
                                            ", but must be ", detail::hex(definition.checksum)));
  }
}

}  // namespace

RunResult run(const RunOptions& options) {
  RunResult result{.n = checked_n(options)};
  std::optional<Timeline> timeline;
  PauseLog pauses;
  Heap heap(heap_options_for(options, result.n));
  result.heap = heap.options();
  const Schema schema(heap, options.scale);
  const Program program = program_for(options, heap, schema);

  Team team{options, heap, program, result};
  std::vector<Copy> copies;
  copies.reserve(options.threads);
  for (std::uint32_t i = 0; i < options.threads; ++i) copies.emplace_back(team, i);
  {
    std::optional<Registration> listening, logging;
    if (options.measures_latency) logging.emplace(heap.add_listener(pauses));
    if (options.trace_file)
      listening.emplace(heap.add_listener(timeline.emplace(*options.trace_file)));
    run_copies(copies);
  }

  // The timeline of a failed run shows why it failed.
  if (timeline) {
    if (!team.has_failed) {
      timeline->add_measured(definition_of(options.workload).name, team.started_at,
                             team.started_at + result.elapsed);
    }
    timeline->write();
  }
  gather(options, copies, result);
  if (options.measures_latency) result.latency = latency_of(team, copies, pauses);
  check_checksum(options, result);
  return result;
}

}  // namespace weir::workloads
