// Records a heap's pauses and phases, and writes them in the Trace Event Format that Perfetto
// opens.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "src/dump/output_file.h"
#include "weir/listener.h"

namespace weir::workloads {

class Timeline final : public Listener {
 public:
  // Throws an Error at once if `file` cannot be written. It appears only once it is complete.
  explicit Timeline(std::filesystem::path file);

  // Names the calling thread's track. Other threads have the name that the system knows them by.
  static void name_this_thread(std::string name);

  void on_phase_begin(Phase phase, Clock::time_point now) override;
  void on_phase_end(Phase phase, Clock::time_point now) override;
  void on_pause(const PauseInfo& pause) override;

  // These two need the listener to have been removed from its heap.
  void add_measured(std::string_view name, Clock::time_point start, Clock::time_point stop);
  void write();

 private:
  struct Span {
    Phase phase;
    int track;
    Clock::time_point start, end;
  };
  struct Pause {
    PauseInfo info;
    std::string cause;
    int track;
  };

  int current_track();
  double microseconds(Clock::time_point time) const;
  std::string event(std::string_view name, std::string_view category, int track,
                    Clock::time_point start, Clock::time_point end,
                    std::string_view arguments = "") const;

  std::filesystem::path path_;
  std::filesystem::perms permissions_;
  dump::OutputFile file_;
  Clock::time_point origin_ = Clock::now();
  std::map<std::thread::id, int> tracks_;
  std::vector<std::string> track_names_ = {"START to STOP"};  // from track 1
  std::map<std::pair<int, Phase>, Clock::time_point> open_phases_;
  std::vector<Span> spans_;
  std::vector<Pause> pauses_;
  std::string measured_;
};

}  // namespace weir::workloads
