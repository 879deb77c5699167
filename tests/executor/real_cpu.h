// A stepper's process.
#pragma once

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <string>

#include "snapshot.h"
#include "weir/detail/message.h"

namespace weir::executor_test {

class RealCpu {
 public:
  explicit RealCpu(const std::string& command) {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
      detail::refuse("no socket pair");
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO})
      posix_spawn_file_actions_adddup2(&actions, ends[1], stream);
    const std::array<const char*, 4> arguments = {"sh", "-c", command.c_str(), nullptr};
    const int error =
        posix_spawnp(&pid_, "sh", &actions, nullptr, const_cast<char**>(arguments.data()), environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    socket_ = ends[0];
    if (error != 0) detail::refuse("cannot run ", command);
  }
  RealCpu(const RealCpu&) = delete;
  RealCpu& operator=(const RealCpu&) = delete;
  ~RealCpu() {
    close(socket_);
    waitpid(pid_, nullptr, 0);
  }

  Snapshot run(Snapshot snapshot) const {
    constexpr ssize_t kSize = sizeof snapshot;
    if (send(socket_, &snapshot, kSize, MSG_NOSIGNAL) != kSize ||
        recv(socket_, &snapshot, kSize, MSG_WAITALL) != kSize) {
      detail::refuse("the stepper has ended");
    }
    return snapshot;
  }

 private:
  pid_t pid_ = 0;
  int socket_ = -1;
};

}  // namespace weir::executor_test
