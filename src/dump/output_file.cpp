#include "src/dump/output_file.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <optional>

namespace weir::dump {
namespace {

// Names in a dump may hold the program's secrets.
constexpr mode_t kOwnerOnly = 0600;

// The path by which a file without a name can be given one.
std::string path_of(const Descriptor& descriptor) {
  return detail::concat("/proc/self/fd/", descriptor.number());
}

// Gives the first temporary name beside `target` that `create` can take; or none, with errno set.
std::filesystem::path take_temporary_name(const std::filesystem::path& target, auto create) {
  for (int attempt = 0;; ++attempt) {
    auto name = target.parent_path() / detail::concat(".weir-dump-", getpid(), "-", attempt);
    if (create(name.c_str())) return name;
    if (errno != EEXIST) return {};
  }
}

// While it lives, a write to a pipe that has no reader fails instead of killing the process.
class PipeSignalGuard {
 public:
  PipeSignalGuard() {
    sigemptyset(&pipe_signal_);
    sigaddset(&pipe_signal_, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &pipe_signal_, &before_);
  }
  PipeSignalGuard(const PipeSignalGuard&) = delete;
  PipeSignalGuard& operator=(const PipeSignalGuard&) = delete;
  ~PipeSignalGuard() {
    const timespec no_wait{};
    sigtimedwait(&pipe_signal_, nullptr, &no_wait);
    pthread_sigmask(SIG_SETMASK, &before_, nullptr);
  }

 private:
  sigset_t pipe_signal_;
  sigset_t before_;
};

}  // namespace

OutputFile::OutputFile(std::filesystem::path file)
    : file_(std::move(file)),
      buffer_(std::make_unique_for_overwrite<char[]>(kBufferBytes)),
      next_(buffer_.get()),
      end_(next_ + kBufferBytes) {
  struct stat status{};
  if (stat(file_.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) {
    descriptor_ = Descriptor(open(file_.c_str(), O_WRONLY | O_CLOEXEC));
  } else {
    open_beside_target();
  }
  if (!descriptor_.is_open()) throw_file_error("write", file_);
}

OutputFile::~OutputFile() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void OutputFile::open_beside_target() {
  std::error_code error;
  target_ = std::filesystem::absolute(file_, error);
  if (!error) target_ = std::filesystem::weakly_canonical(target_, error);
  if (error) throw_file_error("write", file_, error.value());

  // A file without a name leaves nothing behind even if the process is killed.
  Descriptor unnamed(
      open(target_.parent_path().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, kOwnerOnly));
  if (unnamed.is_open() && access(path_of(unnamed).c_str(), F_OK) == 0) {
    descriptor_ = std::move(unnamed);
    return;
  }
  temporary_ = take_temporary_name(target_, [&](const char* name) {
    descriptor_ = Descriptor(open(name, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, kOwnerOnly));
    return descriptor_.is_open();
  });
}

void OutputFile::link_beside_target() {
  const std::string source = path_of(descriptor_);
  temporary_ = take_temporary_name(target_, [&](const char* name) {
    return linkat(AT_FDCWD, source.c_str(), AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0;
  });
  if (temporary_.empty()) throw_file_error("write", file_);
}

// Passing the limit of `ulimit -f` would raise a signal that kills the process.
void OutputFile::check_size_limit(std::uint64_t size_bytes) const {
  rlimit limit{};
  if (!target_.empty() && getrlimit(RLIMIT_FSIZE, &limit) == 0 && size_bytes > limit.rlim_cur) {
    throw_file_error("write", file_, EFBIG);
  }
}

void OutputFile::reserve_disk(std::uint64_t size_bytes) {
  if (target_.empty()) return;
  check_size_limit(size_bytes);
  if (fallocate(descriptor_.number(), 0, 0, static_cast<off_t>(size_bytes)) == 0) return;
  // Any other failure means only that the file system cannot reserve.
  if (errno == ENOSPC || errno == EDQUOT || errno == EFBIG) throw_file_error("write", file_);
}

void OutputFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const std::size_t part = std::min(bytes.size(), kBufferBytes);
    advance(std::copy_n(bytes.begin(), part, room(part)));
    bytes.remove_prefix(part);
  }
}

void OutputFile::fill_long(char byte, std::uint64_t count) {
  while (count > 0) {
    const std::size_t part = std::min<std::uint64_t>(count, kBufferBytes);
    advance(std::fill_n(room(part), part, byte));
    count -= part;
  }
}

void OutputFile::flush() {
  check_size_limit(size_bytes());
  std::optional<PipeSignalGuard> guard;
  if (target_.empty()) guard.emplace();
  for (const char* at = buffer_.get(); at != next_;) {
    const ssize_t written = ::write(descriptor_.number(), at, static_cast<std::size_t>(next_ - at));
    if (written < 0 && errno == EINTR) continue;
    if (written <= 0) throw_file_error("write", file_, written < 0 ? errno : EIO);
    at += written;
  }
  flushed_bytes_ = size_bytes();
  next_ = buffer_.get();
}

void OutputFile::commit() {
  flush();
  const bool is_in_place = target_.empty();
  if (!is_in_place && temporary_.empty()) link_beside_target();
  if (!descriptor_.close()) throw_file_error("write", file_);
  if (is_in_place) return;
  if (std::rename(temporary_.c_str(), target_.c_str()) != 0) throw_file_error("write", file_);
  temporary_.clear();
}

}  // namespace weir::dump
