// Tells perf of loaded code, through its map file and its jitdump.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "jit/code/symbols.h"
#include "weir/code.h"

namespace weir::detail {

// Code that perf was told of. A forked child's files start with the listings that live at its first
// load, so a listing must be destroyed before its code's memory is. That allocates nothing.
class PerfListing {
 public:
  struct Files {
    bool map = false;
    bool jitdump = false;
  };

  // Those that `options` or the environment ask for.
  static Files files_for(const CodeOptions& options);

  // The code's bytes must be in place. If it throws, an Error of kind kSystem or std::bad_alloc, it
  // has added nothing to either file. It takes the loader's lock, and so does the destructor.
  PerfListing(Address start, const CodeInfo& info, Files files);
  PerfListing(const PerfListing&) = delete;
  PerfListing& operator=(const PerfListing&) = delete;
  ~PerfListing();

 private:
  // This listing's symbols, after those of all that live in `file` if `with_older`.
  std::vector<CodeSymbol> symbols_for(bool Files::* file, bool with_older) const;

  Files files_;
  std::string names_;
  std::vector<CodeSymbol> symbols_;  // their names lie in names_
  PerfListing* older_ = nullptr;
  PerfListing* newer_ = nullptr;
};

}  // namespace weir::detail
