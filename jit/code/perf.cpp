#include "jit/code/perf.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <utility>

#include "jit/code/jitdump.h"
#include "jit/code/loader_lock.h"
#include "jit/code/perf_file.h"
#include "weir/detail/message.h"

namespace weir::detail {
namespace {

// Under the loader's lock.
constinit PerfListing* newest_perf_listing = nullptr;
constinit pid_t perf_map_owner = 0;  // the process whose map has all the listings

bool is_set_in_environment(const char* name) {
  const char* setting = std::getenv(name);
  return setting != nullptr && *setting != '\0' && std::string_view(setting) != "0";
}

// Each line is "START SIZE NAME", in hex without a prefix. They go in one appending write, so that
// the lines of several JITs do not mix.
void append_to_perf_map(std::span<const CodeSymbol> symbols) {
  std::string lines;
  for (const CodeSymbol& symbol : symbols) {
    lines += concat(hex(symbol.start.bits()).substr(2), " ", hex(symbol.size_bytes).substr(2), " ",
                    symbol.name, "\n");
  }
  PerfFile(concat("/tmp/perf-", getpid(), ".map"), O_WRONLY)
      .append({std::as_bytes(std::span(lines))});
}

}  // namespace

PerfListing::PerfListing(Address start, const CodeInfo& info, Files files)
    : files_(files), symbols_(symbols_of(start, info)) {
  for (const CodeSymbol& symbol : symbols_) names_ += symbol.name;
  std::ranges::replace_if(names_, [](unsigned char c) { return c < ' '; }, ' ');
  for (std::size_t offset = 0; CodeSymbol & symbol : symbols_) {
    symbol.name = std::string_view(names_).substr(offset, symbol.name.size());
    offset += symbol.name.size();
  }

  // The map comes last, because its lines cannot be taken back.
  const auto lock = lock_loader();
  std::optional<JitdumpUpdate> jitdump;
  if (files.jitdump) {
    jitdump.emplace();
    jitdump->append(symbols_for(&Files::jitdump, jitdump->is_first()));
  }
  if (files.map) {
    append_to_perf_map(symbols_for(&Files::map, perf_map_owner != getpid()));
    perf_map_owner = getpid();
  }
  if (jitdump) jitdump->commit();

  older_ = std::exchange(newest_perf_listing, this);
  if (older_ != nullptr) older_->newer_ = this;
}

PerfListing::~PerfListing() {
  const auto lock = lock_loader();
  (newer_ != nullptr ? newer_->older_ : newest_perf_listing) = older_;
  if (older_ != nullptr) older_->newer_ = newer_;
}

std::vector<CodeSymbol> PerfListing::symbols_for(bool Files::* file, bool with_older) const {
  const PerfListing* listing = with_older ? newest_perf_listing : nullptr;
  while (listing != nullptr && listing->older_ != nullptr) listing = listing->older_;

  std::vector<CodeSymbol> symbols;
  for (; listing != nullptr; listing = listing->newer_) {
    if (!(listing->files_.*file)) continue;
    symbols.insert(symbols.end(), listing->symbols_.begin(), listing->symbols_.end());
  }
  symbols.insert(symbols.end(), symbols_.begin(), symbols_.end());
  return symbols;
}

PerfListing::Files PerfListing::files_for(const CodeOptions& options) {
  return {.map = options.perf_map || is_set_in_environment("WEIR_PERF_MAP"),
          .jitdump = options.jitdump || is_set_in_environment("WEIR_JITDUMP")};
}

}  // namespace weir::detail
