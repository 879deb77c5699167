// Writes a live heap as a rawheap. One pass measures the file, so that a heap beyond the format's
// limits is refused before the first byte, and nothing has to be patched afterwards.
#include <chrono>
#include <span>
#include <type_traits>
#include <vector>

#include "src/dump/live_graph.h"
#include "src/dump/rawheap_format.h"
#include "src/dump/rawheap_types.h"
#include "src/dump/text.h"

namespace weir::dump {
namespace {

using rawheap::kWordBytes;

constexpr std::uint32_t narrow(std::uint64_t checked) {
  return static_cast<std::uint32_t>(checked);
}

// Gathers objects into name records, and calls emit(name, indexes) for each. Objects that need only
// their type's name share records.
template <class Emit>
class NameRecords {
 public:
  NameRecords(const LiveGraph& graph, const RawheapTypes& types, Emit emit)
      : object_name_(graph.options().object_name),
        types_(types),
        emit_(emit),
        waiting_(types.in_use().size()) {}

  void add(const LiveObject& object) {
    if (object_name_ && add_own_name(object)) return;
    const RawheapTypes::Entry& type = types_.of(object);
    if (!type.needs_name_records) return;
    waiting_[type.position].push_back(narrow(object.index));
    if (waiting_[type.position].size() == kMaxObjects) flush(type);
  }
  void finish() {
    for (const RawheapTypes::Entry* const type : types_.in_use()) flush(*type);
  }

 private:
  static constexpr std::size_t kMaxObjects = 256;

  bool add_own_name(const LiveObject& object) {
    const std::string name = object_name_(object.ref);
    const std::uint32_t index = narrow(object.index);
    if (!name.empty()) emit_(rawheap_text(name), std::span(&index, 1));
    return !name.empty();
  }
  void flush(const RawheapTypes::Entry& type) {
    std::vector<std::uint32_t>& indexes = waiting_[type.position];
    if (!indexes.empty()) emit_(type.name, std::span<const std::uint32_t>(indexes));
    indexes.clear();
  }

  const std::function<std::string(Ref)>& object_name_;
  const RawheapTypes& types_;
  Emit emit_;
  std::vector<std::vector<std::uint32_t>> waiting_;  // by position of the type
};

// The table lists the heap's objects, at the addresses 8, 16, 24 and so on, and then invented ones
// of size 0. In V1 those are the class of classes and a class for each type. In V2 each object is
// its own class. The format needs a root, so an empty heap has the first invented object as one.
template <bool kIsV1>
class LiveRawheap {
 public:
  LiveRawheap(const LiveGraph& graph, OutputFile& out)
      : graph_(graph),
        out_(out),
        types_(graph),
        object_count_(graph.reachable().object_count),
        invented_count_(kIsV1 ? 1 + types_.in_use().size() : (object_count_ == 0 ? 1 : 0)),
        root_count_(std::max<std::uint64_t>(graph.reachable().root_count, 1)),
        native_word_bytes_(kIsV1 && graph.has_native_sizes() ? kWordBytes : 0),
        metadata_(types_.metadata(native_word_bytes_ != 0)) {}

  void write() {
    measure();
    out_.reserve_disk(file_bytes());
    write_header();
    const rawheap::Extent sections[] = {
        write_section(roots_bytes(), [this] { write_roots(); }),
        write_section(names_bytes_, [this] { write_names(); }),
        write_section(objects_bytes(), [this] { write_objects(); }),
    };
    out_.put(sections);
    out_.put(rawheap::Head{2 * narrow(std::size(sections)), sizeof(std::uint32_t)});
    out_.put(write_section(metadata_.size(), [this] { out_.write(metadata_); }));
  }

 private:
  using FileAddress = std::conditional_t<kIsV1, std::uint64_t, std::uint32_t>;
  // Its low half is above the length of any array; see RawheapTypes.
  static constexpr std::uint64_t kFirstClassAddress = 0x1'f000'0000;
  static constexpr std::uint64_t kInventedPayloadBytes = kIsV1 ? 2 * kWordBytes : 4;

  static FileAddress address_of(std::uint64_t index) {
    return static_cast<FileAddress>((index + 1) * kWordBytes);
  }
  FileAddress address_of(Ref object) const { return address_of(graph_.index_of(object)); }
  FileAddress invented_address(std::uint64_t n) const {
    if constexpr (kIsV1) return kFirstClassAddress + n * kWordBytes;
    return address_of(object_count_ + n);
  }

  // ---- Measuring

  std::uint64_t roots_bytes() const {
    return sizeof(rawheap::Head) + root_count_ * sizeof(FileAddress);
  }
  std::uint64_t table_bytes() const {
    return (object_count_ + invented_count_) * rawheap::kEntryBytes;
  }
  std::uint64_t objects_bytes() const {
    return sizeof(rawheap::Head) + table_bytes() + payload_bytes_ +
           invented_count_ * (native_word_bytes_ + kInventedPayloadBytes);
  }
  std::uint64_t file_bytes() const {
    constexpr std::uint64_t kIndexBytes = 3 * sizeof(rawheap::Extent) + sizeof(rawheap::Head);
    return sizeof(rawheap::Header) + roots_bytes() + names_bytes_ + objects_bytes() + kIndexBytes +
           metadata_.size() + sizeof(rawheap::Extent);
  }

  std::uint64_t payload_bytes_of(const LiveObject& object, std::uint64_t size_bytes) const {
    const bool is_leaf = types_.of(object).is_leaf;
    if constexpr (kIsV1) return native_word_bytes_ + (is_leaf ? kWordBytes : size_bytes);
    if (is_leaf) return sizeof(FileAddress);
    // A byte for each word, and three more for the class and for each reference.
    std::uint64_t bytes = size_bytes / kWordBytes + 3;
    graph_.for_each_edge(object, [&](const LiveEdge& edge) { bytes += edge.is_weak ? 0 : 3; });
    return bytes;
  }

  void measure() {
    NameRecords names(graph_, types_, [&](std::string_view name, auto indexes) {
      ++name_count_;
      names_bytes_ +=
          sizeof(rawheap::Head) + indexes.size() * sizeof(FileAddress) + name.size() + 1;
    });
    graph_.for_each_object("measuring", [&](const LiveObject& object) {
      const std::uint64_t size_bytes = types_.size_of(object);
      if (size_bytes > rawheap::kMaxBytes) refuse_size(object, size_bytes, "bytes");
      payload_bytes_ += payload_bytes_of(object, size_bytes);
      names.add(object);
    });
    names.finish();
    if (file_bytes() > rawheap::kMaxBytes) {
      detail::refuse("this heap needs a rawheap file of ", file_bytes(),
                     " bytes, and the format ends at 4 GiB; dump it as a .heapsnapshot");
    }
  }

  [[noreturn]] void refuse_size(const LiveObject& object, std::uint64_t bytes,
                                std::string_view unit) const {
    detail::refuse("an object of type ", printable(object.shape.type->name()), " has ", bytes, " ",
                   unit, ", and sizes in a rawheap end at 4 GiB; dump it as a .heapsnapshot");
  }

  // ---- Writing

  rawheap::Extent write_section(std::uint64_t measured_bytes, auto write_contents) {
    const std::uint64_t start = out_.size_bytes();
    write_contents();
    if (out_.size_bytes() - start != measured_bytes) refuse_changing_answers();
    return {narrow(start), narrow(measured_bytes)};
  }

  void write_header() {
    const std::chrono::nanoseconds now = std::chrono::system_clock::now().time_since_epoch();
    out_.put(rawheap::Header{{kIsV1 ? '1' : '2', '.', '0', '.', '0'},
                             static_cast<std::uint64_t>(now.count())});
  }

  void write_roots() {
    out_.put(rawheap::Head{narrow(root_count_), sizeof(FileAddress)});
    graph_.for_each_root([&](Ref object) { out_.put(address_of(object)); });
    if (object_count_ == 0) out_.put(invented_address(0));
  }

  void write_names() {
    out_.put(rawheap::Head{narrow(name_count_), 0});
    if (name_count_ == 0) return;
    std::uint64_t count = 0;
    NameRecords names(graph_, types_, [&](std::string_view name, auto indexes) {
      ++count;
      out_.put(rawheap::Head{narrow(name.size()), narrow(indexes.size())});
      for (const std::uint32_t index : indexes) out_.put(address_of(index));
      out_.write(name);
      out_.put('\0');
    });
    graph_.for_each_object("writing names", [&](const LiveObject& object) { names.add(object); });
    names.finish();
    if (count != name_count_) refuse_changing_answers();
  }

  void write_objects() {
    out_.put(rawheap::Head{narrow(object_count_ + invented_count_), rawheap::kEntryBytes});
    if constexpr (kIsV1) {
      write_v1_table();
    } else {
      write_v2_table();
    }
    graph_.for_each_object("writing references",
                           [&](const LiveObject& object) { write_payload(object); });
    for (std::uint64_t n = 0; n < invented_count_; ++n) write_invented_payload(n);
  }

  static std::uint64_t invented_id(std::uint64_t n) { return 2 + 2 * n; }

  void write_v1_table() {
    std::uint64_t position = table_bytes() + native_word_bytes_;
    graph_.for_each_object("writing objects", [&](const LiveObject& object) {
      const std::uint64_t size_bytes = types_.size_of(object);
      out_.put(rawheap::EntryV1{address_of(object.index), graph_.id_of(object), narrow(size_bytes),
                                narrow(position)});
      position += payload_bytes_of(object, size_bytes);
    });
    for (std::uint64_t n = 0; n < invented_count_; ++n) {
      out_.put(rawheap::EntryV1{invented_address(n), invented_id(n), 0, narrow(position)});
      position += native_word_bytes_ + kInventedPayloadBytes;
    }
  }

  void write_v2_table() {
    graph_.for_each_object("writing objects", [&](const LiveObject& object) {
      const std::uint64_t native_bytes = graph_.native_bytes_of(object);
      if (native_bytes > rawheap::kMaxBytes) refuse_size(object, native_bytes, "native bytes");
      out_.put(rawheap::EntryV2{address_of(object.index), narrow(types_.size_of(object)),
                                graph_.id_of(object), narrow(native_bytes),
                                types_.of(object).number});
    });
    for (std::uint64_t n = 0; n < invented_count_; ++n) {
      out_.put(
          rawheap::EntryV2{invented_address(n), 0, invented_id(n), 0, RawheapTypes::kClassNumber});
    }
  }

  void write_empty_words(std::uint64_t count) {
    kIsV1 ? out_.fill(0, count * kWordBytes) : out_.fill(rawheap::kEmptyToken, count);
  }

  void write_payload(const LiveObject& object) {
    const RawheapTypes::Entry& type = types_.of(object);
    if (native_word_bytes_ != 0) out_.put(graph_.native_bytes_of(object));
    out_.put(kIsV1 ? invented_address(1 + type.position) : address_of(object.index));
    if (type.is_leaf) return;

    const std::uint64_t word_count = types_.size_of(object) / kWordBytes - 1;
    std::uint64_t next_word = 0;
    graph_.for_each_edge(object, [&](const LiveEdge& edge) {
      if (edge.is_weak && !kIsV1) return;
      if (edge.slot >= word_count) refuse_changing_answers();
      if (edge.slot != next_word) write_empty_words(edge.slot - next_word);
      const FileAddress weak_bit = edge.is_weak ? rawheap::kWeakBit : 0;
      out_.put<FileAddress>(address_of(edge.target) | weak_bit);
      next_word = edge.slot + 1;
    });
    write_empty_words(word_count - next_word);
  }

  void write_invented_payload(std::uint64_t n) {
    out_.fill(0, native_word_bytes_);
    out_.put(invented_address(0));
    if constexpr (kIsV1) {
      out_.put<std::uint64_t>(n == 0 ? RawheapTypes::kClassNumber : types_.in_use()[n - 1]->number);
    }
  }

  const LiveGraph& graph_;
  OutputFile& out_;
  RawheapTypes types_;
  std::uint64_t object_count_;
  std::uint64_t invented_count_;
  std::uint64_t root_count_;
  // V1 has no place for native sizes, so they stand between the images, where no other reader
  // looks.
  std::uint64_t native_word_bytes_;
  std::string metadata_;

  std::uint64_t name_count_ = 0;
  std::uint64_t names_bytes_ = sizeof(rawheap::Head);
  std::uint64_t payload_bytes_ = 0;  // of the heap's objects
};

}  // namespace

void write_rawheap(const LiveGraph& graph, DumpFormat version, OutputFile& out) {
  if (version == DumpFormat::kRawHeap1) {
    LiveRawheap<true>(graph, out).write();
  } else {
    LiveRawheap<false>(graph, out).write();
  }
}

}  // namespace weir::dump
