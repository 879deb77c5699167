// `perf record` notes each executable mapping. `perf inject --jit` takes one of a file that is
// named jit-PID.dump as a marker, and reads that file. It makes an ELF file of each record, and
// pretends that this was mapped at the record's time, so a later record for an address supersedes
// an earlier one. From the marker on, it drops the process's anonymous mappings, which would hide
// the records.
#include "jit/code/jitdump.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdint>
#include <cstdlib>
#include <ctime>
#include <fstream>
#include <tuple>

#include "weir/detail/message.h"

namespace weir::detail {
namespace {

// The format fixes these two layouts, in the host's byte order.
struct JitdumpHeader {
  std::uint32_t magic = 0x4a69'5444;
  std::uint32_t version = 1;
  std::uint32_t size_bytes = sizeof(JitdumpHeader);
  std::uint32_t machine = kHostIsa == Isa::kX64 ? EM_X86_64 : EM_AARCH64;
  std::uint32_t reserved = 0;
  std::uint32_t process = 0;
  std::uint64_t time_ns = 0;
  std::uint64_t flags = 0;
};
static_assert(sizeof(JitdumpHeader) == 40);

// The name follows, then a zero, then the code. perf finds the code from the record's end, so there
// can be no padding.
struct JitdumpLoad {
  std::uint32_t kind = 0;
  std::uint32_t size_bytes = 0;
  std::uint64_t time_ns = 0;
  std::uint32_t process = 0;
  std::uint32_t thread = 0;
  std::uint64_t mapped_at = 0;
  std::uint64_t start = 0;
  std::uint64_t code_bytes = 0;
  std::uint64_t index = 0;  // names the ELF file, so no two records may have the same
};
static_assert(sizeof(JitdumpLoad) == 56);

// The file that has all the code of this copy of Weir. Under the loader's lock.
constinit JitdumpUpdate::FileId current_jitdump;

// The clock of `perf record -k 1`.
std::uint64_t monotonic_ns() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return static_cast<std::uint64_t>(now.tv_sec) * 1'000'000'000 +
         static_cast<std::uint64_t>(now.tv_nsec);
}

std::string jitdump_path() {
  const char* folder = secure_getenv("JITDUMPDIR");
  return concat(folder != nullptr && *folder != '\0' ? folder : "/tmp", "/jit-", getpid(), ".dump");
}

enum class JitdumpMarker : std::uint8_t { kAbsent, kPresent, kUnknown };

// Whether this process has `file` mapped.
JitdumpMarker find_marker(const PerfFile& file) {
  std::array<char, PATH_MAX> path{};
  const std::string link = concat("/proc/self/fd/", file.descriptor());
  const ssize_t length = readlink(link.c_str(), path.data(), path.size());
  std::ifstream mappings("/proc/self/maps");
  if (length <= 0 || !mappings) return JitdumpMarker::kUnknown;

  const std::string ending = concat(" ", std::string_view(path.data(), path.data() + length));
  mappings.exceptions(std::ios::badbit);  // or a failed malloc would pass for the end
  for (std::string line; std::getline(mappings, line);) {
    if (line.ends_with(ending)) return JitdumpMarker::kPresent;
  }
  return JitdumpMarker::kAbsent;
}

// The marker is never unmapped, so a perf that attaches later finds it too.
void map_marker(const PerfFile& file) {
  void* marker = mmap(nullptr, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, file.descriptor(), 0);
  if (marker == MAP_FAILED) {
    file.fail(errno,
              "perf needs it mapped as executable (set JITDUMPDIR if the mount is noexec): ");
  }
  madvise(marker, 1, MADV_DONTFORK);
}

}  // namespace

JitdumpUpdate::JitdumpUpdate() : file_(jitdump_path(), O_RDWR) {
  // Anyone may have made a file of this name in /tmp, to read the code or to have another emptied.
  const struct stat found = file_.status();
  if (!S_ISREG(found.st_mode) || found.st_uid != geteuid() || found.st_nlink != 1) {
    file_.fail("it is another user's, or has a second name, or is no regular file");
  }
  while (flock(file_.descriptor(), LOCK_EX) != 0) {
    if (errno != EINTR) file_.fail(errno);
  }

  id_ = {getpid(), found.st_dev, found.st_ino};
  size_bytes_ = file_.status().st_size;
  is_first_ = id_ != current_jitdump || size_bytes_ == 0;
  if (is_first_) claim();
  kept_bytes_ = size_bytes_;
}

JitdumpUpdate::~JitdumpUpdate() {
  if (!is_committed_) std::ignore = ftruncate(file_.descriptor(), kept_bytes_);
  // Closing would not unlock it if the marker was mapped through this descriptor.
  flock(file_.descriptor(), LOCK_UN);
}

// A file that has a marker was started by this process, perhaps by another copy of Weir. Any other
// was left by an earlier process with the same id.
void JitdumpUpdate::claim() {
  const JitdumpMarker marker = find_marker(file_);
  if (marker == JitdumpMarker::kAbsent) {
    if (ftruncate(file_.descriptor(), 0) != 0) file_.fail(errno);
    size_bytes_ = 0;
  }
  if (marker != JitdumpMarker::kPresent) map_marker(file_);
}

void JitdumpUpdate::append(std::span<const CodeSymbol> symbols) {
  const auto process = static_cast<std::uint32_t>(id_.process);
  const auto thread = static_cast<std::uint32_t>(gettid());
  if (size_bytes_ == 0) {
    const JitdumpHeader header{.process = process, .time_ns = monotonic_ns()};
    write({std::as_bytes(std::span(&header, 1))});
  }
  for (const CodeSymbol& symbol : symbols) {
    const std::string name(symbol.name);
    const std::span terminated_name(name.c_str(), name.size() + 1);
    const JitdumpLoad load{.size_bytes = static_cast<std::uint32_t>(
                               sizeof(JitdumpLoad) + terminated_name.size() + symbol.size_bytes),
                           .time_ns = monotonic_ns(),
                           .process = process,
                           .thread = thread,
                           .mapped_at = symbol.start.bits(),
                           .start = symbol.start.bits(),
                           .code_bytes = symbol.size_bytes,
                           // Unlike a counter, the offset is unique among all copies of Weir.
                           .index = static_cast<std::uint64_t>(size_bytes_)};
    write({std::as_bytes(std::span(&load, 1)), std::as_bytes(terminated_name),
           std::span(symbol.start.as<const std::byte>(), symbol.size_bytes)});
  }
}

void JitdumpUpdate::write(const PerfFile::Pieces& pieces) {
  file_.append(pieces);
  for (const auto piece : pieces) size_bytes_ += std::ssize(piece);
}

void JitdumpUpdate::commit() noexcept {
  is_committed_ = true;
  current_jitdump = id_;
}

}  // namespace weir::detail
