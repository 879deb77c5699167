#include "src/dump/reader/graph.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <memory>

#include "src/dump/descriptor.h"
#include "src/dump/reader/parsers.h"
#include "src/dump/snapshot_writer.h"
#include "src/dump/ticker.h"

namespace weir::dump {
namespace {

// A file's bytes: mapped, or read if it is a pipe.
class InputFile {
 public:
  explicit InputFile(const std::filesystem::path& file) {
    const Descriptor descriptor(open(file.c_str(), O_RDONLY | O_CLOEXEC));
    struct stat status{};
    if (!descriptor.is_open() || fstat(descriptor.number(), &status) != 0) {
      throw_file_error("read", file);
    }
    if (S_ISCHR(status.st_mode)) detail::refuse(printable(file.native()), " is a device");
    if (!map(descriptor, static_cast<std::size_t>(status.st_size)) && !copy(descriptor)) {
      throw_file_error("read", file);
    }
  }

  std::string_view bytes() const { return bytes_; }

 private:
  bool map(const Descriptor& descriptor, std::size_t size) {
    void* const start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor.number(), 0);
    if (start == MAP_FAILED) return false;
    mapping_.reset(start, [size](void* mapped) { munmap(mapped, size); });
    bytes_ = {static_cast<const char*>(start), size};
    return true;
  }

  bool copy(const Descriptor& descriptor) {
    char block[1 << 16];
    while (const ssize_t count = read(descriptor.number(), block, sizeof block)) {
      if (count < 0 && errno != EINTR) return false;
      if (count > 0) copy_.append(block, static_cast<std::size_t>(count));
    }
    bytes_ = copy_;
    return true;
  }

  std::shared_ptr<void> mapping_;
  std::string copy_;
  std::string_view bytes_;
};

bool is_json_object(std::string_view bytes) {
  if (bytes.starts_with("\xef\xbb\xbf")) bytes.remove_prefix(3);
  const std::size_t first = bytes.find_first_not_of(" \t\r\n");
  return first != std::string_view::npos && bytes[first] == '{';
}

}  // namespace

std::string quoted_name(std::string_view name) {
  constexpr std::size_t kMaxBytes = 60;
  return detail::concat("'", printable(name.substr(0, kMaxBytes)),
                        name.size() > kMaxBytes ? "...'" : "'");
}

Graph parse_dump(std::string_view bytes, const DumpProgress& progress) {
  if (bytes.empty()) refuse_at(0, "the file is empty");
  if (bytes.starts_with("\x1f\x8b")) refuse_at(0, "the file is compressed; unpack it with gunzip");
  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff")) {
    refuse_at(0, "the file is UTF-16 text; a .heapsnapshot must be UTF-8");
  }
  return is_json_object(bytes) ? parse_snapshot(bytes, progress) : parse_rawheap(bytes, progress);
}

Graph load_dump(const std::filesystem::path& file, const DumpProgress& progress) {
  const InputFile input(file);
  try {
    return parse_dump(input.bytes(), progress);
  } catch (const Error& error) {
    detail::refuse(printable(file.native()), ": ", error.what());
  }
}

void save_snapshot(const Graph& graph, const std::filesystem::path& file,
                   const DumpProgress& progress) {
  const auto is_named = [](const Node& node) { return node.name != node.type_name; };
  const auto has_hash = [](const Node& node) { return node.id > kMaxId; };
  OutputFile out(file);
  SnapshotWriter writer(out, {.node_count = graph.nodes.size(),
                              .edge_count = graph.edges.size(),
                              .has_type_names = std::ranges::any_of(graph.nodes, is_named),
                              .has_hashes = std::ranges::any_of(graph.nodes, has_hash)});
  Ticker ticker(progress, "writing", graph.nodes.size() + graph.edges.size());
  std::uint64_t done = 0;

  for (NodeIndex node = 0; node < graph.node_count(); ++node) {
    writer.add_node(graph.nodes[node], graph.edges_of(node).size());
    ticker.reach(done++);
  }
  writer.begin_edges();
  for (const Edge& edge : graph.edges) {
    writer.add_edge(edge.kind, edge.label, edge.to);
    ticker.reach(done++);
  }
  writer.begin_strings();
  for (const std::string& text : graph.strings) writer.add_string(text);
  writer.finish();
  out.commit();
}

}  // namespace weir::dump
