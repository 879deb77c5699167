#include "tools/workloads/pause_log.h"

#include <algorithm>

namespace weir::workloads {

void PauseLog::on_pause(const PauseInfo& pause) {
  pauses_.push_back({pause.start, pause.start + pause.duration});
}

double PauseLog::least_mutator_share(Clock::time_point start, Clock::time_point stop) const {
  const Clock::duration window = std::min<Clock::duration>(kShareWindow, stop - start);
  const std::vector<Span> spans = spans_within({start, stop});
  if (spans.empty()) return 1;

  // A worst window starts where a pause does, or ends where the run does.
  Clock::duration worst{};
  for (const Span& first : spans) {
    const Clock::time_point left = std::min(first.start, stop - window), right = left + window;
    Clock::duration held{};
    auto span = std::ranges::upper_bound(spans, left, {}, &Span::end);
    for (; span != spans.end() && span->start < right; ++span) {
      held += std::min(span->end, right) - std::max(span->start, left);
    }
    worst = std::max(worst, held);
  }
  return 1 - std::chrono::duration<double>(worst) / window;
}

std::vector<PauseLog::Span> PauseLog::spans_within(Span run) const {
  std::vector<Span> sorted = pauses_;
  std::ranges::sort(sorted, {}, &Span::start);
  std::vector<Span> spans;
  for (const Span& pause : sorted) {
    const Span cut{std::max(pause.start, run.start), std::min(pause.end, run.end)};
    if (cut.start >= cut.end) continue;
    if (!spans.empty() && cut.start <= spans.back().end) {
      spans.back().end = std::max(spans.back().end, cut.end);
    } else {
      spans.push_back(cut);
    }
  }
  return spans;
}

}  // namespace weir::workloads
