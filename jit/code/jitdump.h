// perf's jitdump: jit-PID.dump, which has the name, the bytes and the time of each piece of code.
#pragma once

#include <sys/types.h>

#include <span>

#include "jit/code/perf_file.h"
#include "jit/code/symbols.h"

namespace weir::detail {

// One addition to the file, which is undone unless it is committed. The caller holds the loader's
// lock. A lock on the file keeps out other copies of Weir in the process, which share it.
class JitdumpUpdate {
 public:
  // Makes the file if this process has none yet, in $JITDUMPDIR or else in /tmp.
  JitdumpUpdate();
  JitdumpUpdate(const JitdumpUpdate&) = delete;
  JitdumpUpdate& operator=(const JitdumpUpdate&) = delete;
  ~JitdumpUpdate();

  // Whether the file lacks the code that was loaded earlier, as it does in a forked child.
  bool is_first() const { return is_first_; }
  // A record for each symbol, with the bytes that its address holds now.
  void append(std::span<const CodeSymbol> symbols);
  void commit() noexcept;

  struct FileId {
    pid_t process = 0;
    dev_t device = 0;
    ino_t inode = 0;
    bool operator==(const FileId&) const = default;
  };

 private:
  void claim();
  void write(const PerfFile::Pieces& pieces);

  PerfFile file_;
  FileId id_;
  bool is_first_ = false;
  off_t size_bytes_ = 0;
  off_t kept_bytes_ = 0;  // what remains without a commit
  bool is_committed_ = false;
};

}  // namespace weir::detail
