// Another producer's file gives the graph that OpenHarmony 6.0's rawheap_translator gives. Weir's
// own files also keep what that loses: the case of names, true array indexes, references of an
// object to itself, and the types beyond 256.
#include <algorithm>
#include <string>

#include "src/dump/rawheap_format.h"
#include "src/dump/reader/address_index.h"
#include "src/dump/reader/metadata.h"
#include "src/dump/reader/parsers.h"
#include "src/dump/reader/rawheap_file.h"
#include "src/dump/ticker.h"

namespace weir::dump {
namespace {

using rawheap::kWordBytes;

class RawheapParser {
 public:
  RawheapParser(std::string_view bytes, const DumpProgress& progress)
      : file_(bytes),
        progress_(progress),
        word_budget_(std::min<std::uint64_t>(bytes.size(), INT32_MAX)) {}

  Graph parse() {
    graph_.format = file_.is_v1 ? DumpFormat::kRawHeap1 : DumpFormat::kRawHeap2;
    const std::uint32_t root_name = graph_.add_string("SyntheticRoot");
    graph_.nodes.push_back(
        {.id = kRootId, .name = root_name, .type_name = root_name, .kind = NodeKind::kSynthetic});
    places_.emplace_back();

    const std::uint64_t metadata_offset = file_.metadata.offset();
    metadata_ =
        parse_metadata(file_.metadata.take(file_.metadata.bytes_left()), metadata_offset, graph_);
    if (file_.is_v1 && !metadata_.type_number_offset) {
      refuse_at(metadata_offset, "the metadata lacks HCLASS.BitField, which V1 needs");
    }

    for (std::uint32_t section = 0; section < file_.objects.size(); ++section) read_table(section);
    addresses_.seal();
    read_roots();
    read_objects();
    read_names();
    return std::move(graph_);
  }

 private:
  // Where an object is in the file.
  struct Place {
    std::uint32_t entry = 0;
    std::uint32_t image = 0;  // V1
    std::uint32_t section = 0;
  };

  // ---- Tables, roots and names

  void read_table(std::uint32_t section_index) {
    Section& section = file_.objects[section_index];
    const std::uint64_t head = section.offset();
    const auto [count, entry_bytes] = section.read<rawheap::Head>();
    if (entry_bytes < rawheap::kEntryBytes) {
      refuse_at(head + 4, "an object table entry cannot have ", entry_bytes, " bytes");
    }
    section.require_items(head, count, entry_bytes, "objects");
    if (section_index == 0) graph_.nodes.reserve(std::size_t{count} + 1);

    const std::uint64_t table = section.offset();
    const std::uint64_t payload = table + std::uint64_t{count} * entry_bytes;
    const std::uint64_t end = table + section.bytes_left();
    Ticker ticker(progress_, "reading objects", count);
    for (std::uint32_t i = 0; i < count; ++i) {
      ticker.reach(i);
      Place place{.entry = static_cast<std::uint32_t>(section.offset()), .section = section_index};
      if (file_.is_v1) {
        const auto entry = section.read<rawheap::EntryV1>();
        const std::uint64_t image = table + entry.image_position;
        if (image < payload || image + kWordBytes > end) {
          refuse_at(place.entry + 20, "the image of object ", entry.id, " is outside the payload");
        }
        place.image = static_cast<std::uint32_t>(image);
        add_node(entry.address, place, {.id = entry.id, .self_bytes = entry.size_bytes});
      } else {
        const auto entry = section.read<rawheap::EntryV2>();
        v2_type_numbers_.push_back(entry.type);
        add_node(
            entry.address, place,
            {.id = entry.id, .self_bytes = entry.size_bytes, .native_bytes = entry.native_bytes});
      }
      section.take(entry_bytes - rawheap::kEntryBytes);
    }
  }

  void add_node(std::uint64_t address, const Place& place, const Node& node) {
    addresses_.add(address, graph_.node_count());
    places_.push_back(place);
    graph_.nodes.push_back(node);
  }

  std::uint32_t address_bytes() const { return file_.is_v1 ? 8 : 4; }
  std::uint64_t read_address(Section& section) const {
    return file_.is_v1 ? section.read<std::uint64_t>() : section.read<std::uint32_t>();
  }

  NodeIndex require_node(std::uint64_t address, std::uint64_t offset, std::string_view role) const {
    const NodeIndex node = addresses_.find(address);
    if (node != kNoNode) return node;
    refuse_at(offset, "the ", role, " ", detail::hex(address), " is not in the object table");
  }

  void read_roots() {
    Section& section = file_.roots;
    const std::uint64_t head = section.offset();
    const auto [count, width] = section.read<rawheap::Head>();
    if (width != address_bytes()) {
      refuse_at(head + 4, "a root has ", width, " bytes, but this version's addresses have ",
                address_bytes());
    }
    if (count == 0) refuse_at(head, "there are no roots");
    section.require_items(head, count, width, "roots");

    const std::uint32_t label = graph_.add_string("-subroot-");
    for (std::uint32_t i = 0; i < count; ++i) {
      const std::uint64_t at = section.offset();
      add_edge(EdgeKind::kShortcut, label, require_node(read_address(section), at, "root"));
    }
    end_edges();
    name_root_edges();
  }

  void name_root_edges() {
    auto edge = graph_.edges.begin();
    for (const RootRun& run : graph_.root_runs) {
      const std::uint32_t label = graph_.add_string(detail::concat(kRootGroupPrefix, run.group));
      for (std::uint64_t i = 0; i < run.count && edge != graph_.edges.end(); ++i, ++edge) {
        edge->label = label;
      }
    }
  }

  void read_names() {
    Section& section = file_.names;
    const std::uint64_t head = section.offset();
    const std::uint32_t count = section.read<rawheap::Head>().first;
    section.require_items(head, count, sizeof(rawheap::Head) + 1, "names");
    for (std::uint32_t i = 0; i < count; ++i) read_name(section);
  }

  void read_name(Section& section) {
    const std::uint64_t head = section.offset();
    const auto [name_bytes, count] = section.read<rawheap::Head>();
    section.require_items(head + 4, count, address_bytes(), "named objects");
    Section objects = section;
    section.take(std::uint64_t{count} * address_bytes());
    section.require_items(head, std::uint64_t{name_bytes} + 1, 1, "bytes of a name");
    std::string_view text = section.take(std::uint64_t{name_bytes} + 1);
    if (text.back() != '\0') refuse_at(section.offset() - 1, "a name does not end with NUL");
    text = text.substr(0, text.find('\0'));

    // Weir names some objects after their types, for the sake of other readers.
    const bool is_type_name = metadata_.is_from_weir && count > 0 && [&] {
      Section first = objects;
      const NodeIndex node = addresses_.find(read_address(first));
      return node != kNoNode && graph_.strings[graph_.nodes[node].type_name] == text;
    }();
    if (is_type_name) return;

    const std::uint32_t name = graph_.add_string(std::string(text));
    const bool is_framework =
        !metadata_.is_from_weir && text.find("_GLOBAL") != std::string_view::npos;
    for (std::uint32_t i = 0; i < count; ++i) {
      const std::uint64_t at = objects.offset();
      const std::uint64_t address = read_address(objects);
      const NodeIndex node =
          file_.is_v1 ? require_node(address, at, "named object") : addresses_.find(address);
      if (node == kNoNode) continue;
      graph_.nodes[node].name = name;
      if (is_framework) graph_.nodes[node].kind = NodeKind::kFramework;
    }
  }

  // ---- What both versions do with an object

  void read_objects() {
    class_label_ = graph_.add_string("hclass");
    inline_label_ = graph_.add_string("InlineProperty");
    Ticker ticker(progress_, "reading references", graph_.nodes.size());
    for (NodeIndex node = 1; node < graph_.node_count(); ++node) {
      ticker.reach(node);
      file_.is_v1 ? read_image(node) : read_tokens(node);
      end_edges();
    }

    // Less than a word may be padding. More means that the tokens were read out of step.
    const Section& payload = file_.objects[0];
    if (!file_.is_v1 && payload.bytes_left() >= kWordBytes) {
      refuse_at(payload.offset(), payload.bytes_left(), " bytes of payload belong to no object");
    }
  }

  const RawType& set_type(NodeIndex node, std::uint32_t number, std::uint64_t offset) {
    if (!metadata_.is_from_weir) number %= rawheap::kTypeCount;
    const auto found = metadata_.types.find(number);
    if (found == metadata_.types.end()) refuse_at(offset, "the metadata has no type ", number);
    const RawType& type = found->second;
    graph_.nodes[node].kind = type.kind;
    graph_.nodes[node].name = type.node_name;
    graph_.nodes[node].type_name = type.name;
    return type;
  }

  void add_edge(EdgeKind kind, std::uint64_t label, NodeIndex to) {
    graph_.edges.push_back({static_cast<std::uint32_t>(label), to, kind});
  }
  void end_edges() {
    graph_.first_edges.push_back(static_cast<std::uint32_t>(graph_.edges.size()));
  }

  void add_class_edge(NodeIndex node, NodeIndex its_class) {
    if (graph_.nodes[node].id == graph_.nodes[its_class].id) return;
    add_edge(EdgeKind::kProperty, class_label_, its_class);
  }

  // Images and fields may overlap, so a small file could describe any number of edges. An honest
  // one has at least a byte for each word that is examined.
  void spend_word(NodeIndex node) {
    if (word_budget_-- > 0) return;
    refuse_at(places_[node].entry, "objects or fields overlap: they have more words than the file");
  }

  // ---- V1

  template <class T>
  T read_from_image(NodeIndex node, std::uint64_t offset) const {
    const Place& place = places_[node];
    return file_.objects[place.section].read_at<T>(place.image + offset);
  }

  void read_image(NodeIndex node) {
    const NodeIndex its_class =
        require_node(read_from_image<std::uint64_t>(node, 0), places_[node].image, "class");
    const std::uint64_t at = *metadata_.type_number_offset;
    const RawType& type = set_type(node, read_from_image<std::uint32_t>(its_class, at),
                                   places_[its_class].image + at);
    add_class_edge(node, its_class);

    std::uint64_t& native_bytes = graph_.nodes[node].native_bytes;
    if (type.is_native_pointer) {
      native_bytes = read_from_image<std::uint32_t>(node, metadata_.native_size_offset);
    } else if (metadata_.is_from_weir && metadata_.has_native_size_words) {
      native_bytes = read_from_image<std::uint64_t>(node, -kWordBytes);
    }
    if (!type.is_leaf) read_image_edges(node, type);
  }

  void read_image_edges(NodeIndex node, const RawType& type) {
    if (type.is_global_env) return read_elements(node, kWordBytes, UINT32_MAX);
    if (type.is_array && !metadata_.is_from_weir) {
      if (!metadata_.array_data_offset) return;
      return read_elements(node, *metadata_.array_data_offset,
                           read_from_image<std::uint32_t>(node, metadata_.array_length_offset));
    }

    for (const RawType::Field& field : type.fields) {
      if (field.size_bytes == kWordBytes) {
        read_property(node, field.offset, field.name);
      } else {
        spend_word(node);
      }
    }
    if (type.is_array) return read_elements(node, type.end_offset, UINT32_MAX);
    if (!type.has_inline_properties) return;
    const std::uint64_t size = graph_.nodes[node].self_bytes;
    for (std::uint64_t at = type.end_offset; at + kWordBytes <= size; at += kWordBytes) {
      read_property(node, at, inline_label_);
    }
  }

  struct Reference {
    NodeIndex to;
    bool is_weak;
  };

  Reference read_reference(NodeIndex node, std::uint64_t offset) {
    spend_word(node);
    const auto word = read_from_image<std::uint64_t>(node, offset);
    const NodeIndex to = addresses_.find(word & ~rawheap::kWeakBit);
    return {to == node && !metadata_.is_from_weir ? kNoNode : to, (word & rawheap::kWeakBit) != 0};
  }

  void read_property(NodeIndex node, std::uint64_t offset, std::uint32_t name) {
    const auto [to, is_weak] = read_reference(node, offset);
    if (to != kNoNode) add_edge(is_weak ? EdgeKind::kWeak : EdgeKind::kProperty, name, to);
  }

  void read_elements(NodeIndex node, std::uint64_t offset, std::uint32_t length) {
    const std::uint64_t size = graph_.nodes[node].self_bytes;
    for (std::uint32_t i = 0; i < length && offset + kWordBytes <= size;
         ++i, offset += kWordBytes) {
      const auto [to, is_weak] = read_reference(node, offset);
      if (to == kNoNode) continue;
      if (is_weak && metadata_.is_from_weir) {
        add_edge(EdgeKind::kWeak, graph_.add_string(std::to_string(i)), to);
      } else {
        add_edge(EdgeKind::kElement, i, to);
      }
    }
  }

  // ---- V2

  NodeIndex read_token() {
    Section& payload = file_.objects[0];
    const auto tag = payload.read_at<std::uint8_t>(payload.offset());
    if ((tag & (rawheap::kEmptyToken | rawheap::kIntegerToken)) == 0) {
      return addresses_.find(payload.read<std::uint32_t>());
    }
    payload.take((tag & rawheap::kEmptyToken) != 0 ? 1 : 5);
    return kNoNode;
  }

  void read_tokens(NodeIndex node) {
    const RawType& type = set_type(node, v2_type_numbers_[node - 1], places_[node].entry + 20);
    const std::uint64_t class_offset = file_.objects[0].offset();
    const NodeIndex its_class = read_token();
    if (its_class == kNoNode) {
      refuse_at(class_offset, "the class of object ", graph_.nodes[node].id,
                " is not in the object table");
    }
    add_class_edge(node, its_class);
    if (type.is_leaf) return;

    const bool closes_gaps = type.is_array && !metadata_.is_from_weir;
    const std::uint64_t end_word = type.end_offset / kWordBytes;
    auto field = type.fields.begin();
    std::uint32_t element_count = 0;
    for (std::uint64_t word = 1; word * kWordBytes < graph_.nodes[node].self_bytes; ++word) {
      const NodeIndex to = read_token();
      if (to == kNoNode) continue;
      if (closes_gaps) {
        add_edge(EdgeKind::kElement, element_count++, to);
        continue;
      }

      field = std::lower_bound(field, type.fields.end(), word * kWordBytes,
                               [](const auto& one, std::uint64_t at) { return one.offset < at; });
      for (; field != type.fields.end() && field->offset / kWordBytes == word; ++field) {
        spend_word(node);
        add_edge(EdgeKind::kProperty, field->name, to);
      }
      if (word < end_word) continue;
      if (type.is_array) {
        add_edge(EdgeKind::kElement, word - end_word, to);
      } else if (type.has_inline_properties) {
        add_edge(EdgeKind::kProperty, inline_label_, to);
      }
    }
  }

  RawheapFile file_;
  const DumpProgress& progress_;
  std::uint64_t word_budget_;
  Metadata metadata_;
  Graph graph_;
  AddressIndex addresses_;
  std::vector<Place> places_;                   // by node
  std::vector<std::uint32_t> v2_type_numbers_;  // by entry
  std::uint32_t class_label_ = 0;
  std::uint32_t inline_label_ = 0;
};

}  // namespace

Graph parse_rawheap(std::string_view bytes, const DumpProgress& progress) {
  return RawheapParser(bytes, progress).parse();
}

}  // namespace weir::dump
