#include "tools/workloads/timeline.h"

#include <fmt/core.h>
#include <pthread.h>
#include <sys/stat.h>

#include <array>

namespace weir::workloads {
namespace {

thread_local std::string given_thread_name;

std::string name_of_this_thread() {
  if (!given_thread_name.empty()) return given_thread_name;
  std::array<char, 16> name{};
  pthread_getname_np(pthread_self(), name.data(), name.size());
  return name.data();
}

// Those that writing `file` in place would leave it with.
std::filesystem::perms usual_permissions(const std::filesystem::path& file) {
  struct stat status{};
  if (stat(file.c_str(), &status) == 0) return std::filesystem::perms(status.st_mode & 0777);
  const mode_t mask = umask(0);
  umask(mask);
  return std::filesystem::perms(0666 & ~mask);
}

}  // namespace

Timeline::Timeline(std::filesystem::path file)
    : path_(std::move(file)), permissions_(usual_permissions(path_)), file_(path_) {}

void Timeline::name_this_thread(std::string name) { given_thread_name = std::move(name); }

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
  const auto put = [&](const std::string& text) { file_.write(text); };
  put(R"({"displayTimeUnit":"ms","traceEvents":[)"
      "\n"
      R"({"name":"process_name","ph":"M","pid":1,"args":{"name":"weir run"}})");
  for (std::size_t i = 0; i < track_names_.size(); ++i) {
    put(
        fmt::format(",\n"
                    R"({{"name":"thread_name","ph":"M","pid":1,"tid":{},"args":{{"name":"{}"}}}})",
                    i + 1, track_names_[i]));
  }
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
  file_.commit();

  // An OutputFile is for its owner alone, but a timeline holds no secrets.
  std::error_code ignored;
  if (std::filesystem::is_regular_file(path_, ignored)) {
    std::filesystem::permissions(path_, permissions_, ignored);
  }
}

// Each thread has its own track, so that its phases nest.
int Timeline::current_track() {
  const int unused = static_cast<int>(track_names_.size()) + 1;
  const auto [track, is_new] = tracks_.try_emplace(std::this_thread::get_id(), unused);
  if (is_new) track_names_.push_back(name_of_this_thread());
  return track->second;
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

}  // namespace weir::workloads
