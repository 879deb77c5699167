#include "jit/code/perf_file.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "weir/detail/message.h"

namespace weir::detail {

PerfFile::PerfFile(std::string path, int access)
    : path_(std::move(path)),
      descriptor_(open(path_.c_str(), access | O_CREAT | O_APPEND | O_CLOEXEC | O_NOFOLLOW, 0600)) {
  if (descriptor_ < 0) fail(errno);
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state_);
}

PerfFile::~PerfFile() {
  close(descriptor_);
  pthread_setcancelstate(cancel_state_, nullptr);
}

struct stat PerfFile::status() const {
  struct stat status{};
  if (fstat(descriptor_, &status) != 0) fail(errno);
  return status;
}

void PerfFile::append(const Pieces& pieces) const {
  std::array<iovec, std::tuple_size_v<Pieces>> vectors{};
  std::size_t size_bytes = 0;
  for (std::size_t i = 0; i < pieces.size(); ++i) {
    vectors[i] = {const_cast<std::byte*>(pieces[i].data()), pieces[i].size()};
    size_bytes += pieces[i].size();
  }

  // Passing the limit of `ulimit -f` would cut the write short, and then kill the process.
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY &&
      static_cast<rlim_t>(status().st_size) + size_bytes > limit.rlim_cur) {
    fail(EFBIG);
  }
  const ssize_t written = writev(descriptor_, vectors.data(), vectors.size());
  if (written < 0) fail(errno);
  if (static_cast<std::size_t>(written) != size_bytes) fail(ENOSPC);
}

void PerfFile::fail(std::string_view reason) const {
  throw Error(concat("cannot write ", path_, ": ", reason), Error::Kind::kSystem);
}

void PerfFile::fail(int error, std::string_view context) const {
  fail(concat(context, std::generic_category().message(error)));
}

}  // namespace weir::detail
