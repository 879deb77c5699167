#include "tools/workloads/timeline.h"

#include <fmt/core.h>

#include <cerrno>
#include <cstring>

#include "weir/detail/message.h"

namespace weir::workloads {

Timeline::Timeline(std::filesystem::path file)
    : path_(std::move(file)), file_(std::fopen(path_.c_str(), "w"), std::fclose) {
  if (!file_) fail();
}

void Timeline::on_phase_begin(Phase phase, Clock::time_point now) {
  open_phases_[{current_track(), phase}] = now;
}

// A pause is recorded by on_pause, which also counts the wait for the other threads.
void Timeline::on_phase_end(Phase phase, Clock::time_point now) {
  const auto begun = open_phases_.extract({current_track(), phase});
  if (begun && phase > Phase::kPacing)
    spans_.push_back({phase, begun.key().first, begun.mapped(), now});
}

void Timeline::on_pause(const PauseInfo& pause) {
  pauses_.push_back({pause, std::string(pause.cause), current_track()});
}

void Timeline::add_measured(std::string_view name, Clock::time_point start,
                            Clock::time_point stop) {
  measured_ = event(name, "measured", 1, start, stop);
}

void Timeline::write() {
  const auto put = [&](const std::string& text) { std::fputs(text.c_str(), file_.get()); };
  put(R"({"displayTimeUnit":"ms","traceEvents":[)"
      "\n"
      R"({"name":"thread_name","ph":"M","pid":1,"tid":1,"args":{"name":"START to STOP"}})");
  put(measured_);
  for (const auto& [info, cause, track] : pauses_) {
    const Clock::time_point end = info.start + info.duration;
    put(event(name_of(info.kind), "pause", track, info.start, end,
              fmt::format(R"("cause":"{}","used_before_bytes":{},"used_after_bytes":{})", cause,
                          info.used_before_bytes, info.used_after_bytes)));
    for (const auto& [time, bytes] :
         {std::pair(info.start, info.used_before_bytes), std::pair(end, info.used_after_bytes)}) {
      put(fmt::format(
          ",\n"
          R"({{"name":"heap","ph":"C","pid":1,"ts":{:.3f},"args":{{"used_bytes":{}}}}})",
          microseconds(time), bytes));
    }
  }
  for (const Span& span : spans_)
    put(event(name_of(span.phase), "phase", span.track, span.start, span.end));
  put("\n]}\n");
  if (std::fflush(file_.get()) != 0 || std::ferror(file_.get()) != 0) fail();
}

// Each thread has its own track, so that its phases nest.
int Timeline::current_track() {
  const int unused = static_cast<int>(tracks_.size()) + 2;
  return tracks_.try_emplace(std::this_thread::get_id(), unused).first->second;
}

double Timeline::microseconds(Clock::time_point time) const {
  return std::chrono::duration<double, std::micro>(time - origin_).count();
}

std::string Timeline::event(std::string_view name, std::string_view category, int track,
                            Clock::time_point start, Clock::time_point end,
                            std::string_view arguments) const {
  return fmt::format(
      ",\n"
      R"({{"name":"{}","cat":"{}","ph":"X","pid":1,"tid":{},"ts":{:.3f},"dur":{:.3f},"args":{{{}}}}})",
      name, category, track, microseconds(start), microseconds(end) - microseconds(start),
      arguments);
}

void Timeline::fail() const {
  throw Error(detail::concat("cannot write ", path_.string(), ": ", std::strerror(errno)),
              Error::Kind::kSystem);
}

}  // namespace weir::workloads
