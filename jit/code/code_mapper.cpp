#include "jit/code/code_mapper.h"

#include <linux/membarrier.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "jit/code/immortal.h"
#include "weir/detail/message.h"

namespace weir::detail {
namespace {

constinit Immortal<CodeMapper> system_mapper;

}  // namespace

CodeMapper& CodeMapper::system() { return system_mapper.value; }

Address CodeMapper::map(std::size_t size_bytes, int protection) {
  void* start = mmap(nullptr, size_bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return start == MAP_FAILED ? Address() : Address::of(start);
}

bool CodeMapper::protect(Address start, std::size_t size_bytes, int protection) {
  return mprotect(start.as<void>(), size_bytes, protection) == 0;
}

bool CodeMapper::move(Address from, Address to, std::size_t size_bytes) {
  return mremap(from.as<void>(), size_bytes, size_bytes, MREMAP_MAYMOVE | MREMAP_FIXED,
                to.as<void>()) != MAP_FAILED;
}

void CodeMapper::discard(Address start, std::size_t size_bytes) {
  madvise(start.as<void>(), size_bytes, MADV_DONTNEED);
}

void CodeMapper::reset(Address start, std::size_t size_bytes) {
  constexpr int kFlags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED;
  if (mmap(start.as<void>(), size_bytes, PROT_READ, kFlags, -1, 0) == MAP_FAILED)
    discard(start, size_bytes);
}

void CodeMapper::unmap(Address start, std::size_t size_bytes) {
  munmap(start.as<void>(), size_bytes);
}

// A process must register before its first use. Without the call, which came with Linux 4.16, a
// core drops what it has fetched at its next interrupt.
void CodeMapper::synchronize_cores() {
  const auto membarrier = [](int command) { return syscall(SYS_membarrier, command, 0, 0) == 0; };
  if (!membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE) &&
      membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED_SYNC_CORE)) {
    membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE);
  }
}

std::size_t page_bytes() { return static_cast<std::size_t>(getpagesize()); }

void throw_memory_refused(const char* call, std::size_t size_bytes) {
  const std::string reason = std::generic_category().message(errno);
  throw Error(concat("the system refused ", size_bytes, " bytes of executable memory (", call, ": ",
                     reason, ")"),
              Error::Kind::kSystem);
}

CodeMapping::CodeMapping(CodeMapper& mapper, std::size_t size_bytes, int protection)
    : mapper_(mapper), size_bytes_(size_bytes), start_(mapper.map(size_bytes, protection)) {
  if (!start_) throw_memory_refused("mmap", size_bytes);
}

CodeMapping::~CodeMapping() {
  if (start_) mapper_.unmap(start_, size_bytes_);
}

bool CodeMapping::move_to(Address place) {
  if (!mapper_.move(start_, place, size_bytes_)) return false;
  start_ = {};
  return true;
}

}  // namespace weir::detail
