#include "src/dump/reader/metadata.h"

#include <algorithm>
#include <map>
#include <string>

#include "src/dump/rawheap_format.h"
#include "src/dump/reader/json_value.h"
#include "src/dump/reader/parsers.h"
#include "weir/detail/names.h"

namespace weir::dump {
namespace {

// An entry of "type_list", as it stands.
struct TypeDescription {
  std::uint64_t file_offset = 0;
  std::string name;
  std::optional<std::string> parent_name;
  const TypeDescription* parent = nullptr;
  bool has_parent_list = false;  // without one, the fields do not count
  std::vector<RawType::Field> fields;
  std::uint32_t end_offset = 0;
  bool is_array = false;
  std::optional<std::uint32_t> weir_name;  // in the graph's strings
  std::optional<std::uint32_t> weir_number;
};

std::string in_lower_case(std::string text) {
  std::ranges::transform(text, text.begin(), detail::lower_case);
  return text;
}

class MetadataParser {
 public:
  MetadataParser(std::string_view json, std::uint64_t offset, Graph& graph)
      : json_(json), offset_(offset), graph_(graph), budget_(json.size() + kSpareBudget) {}

  Metadata parse() {
    empty_string_ = graph_.add_string("");
    read_json_values(json_, offset_, [this](const JsonValue& value) { read(value); });
    if (!has_version_) refuse_at(offset_, "the metadata has no 'version'");
    if (!has_type_list_) refuse_at(offset_, "the metadata has no 'type_list'");
    if (enum_.empty()) refuse_at(offset_, "the metadata has no types in 'type_enum'");

    for (const TypeDescription& description : list_) by_name_[description.name] = &description;
    for (TypeDescription& description : list_) {
      if (description.parent_name) description.parent = description_of(*description.parent_name);
    }
    metadata_.is_from_weir ? restore_type_order() : check_type_order();
    add_numbered_types();
    if (metadata_.is_from_weir) add_folded_types();
    find_special_fields();
    return std::move(metadata_);
  }

 private:
  // Inheritance multiplies fields; this many more than the JSON has bytes are still believed.
  static constexpr std::uint64_t kSpareBudget = 1 << 16;
  using Kind = JsonValue::Kind;
  using EnumEntry = std::pair<std::string, NodeKind>;

  void read(const JsonValue& value) {
    if (value.path.empty()) return value.expect(Kind::kObject);
    const std::string_view section = value.path[0].key;
    if (section == "version") {
      value.expect(Kind::kString);
      has_version_ = true;
    } else if (section == "type_list") {
      read_type_list(value);
    } else if (section == "weir") {
      read_additions(value);
    } else if (value.is_at({"type_enum", "*"}) && value.kind == Kind::kWholeNumber) {
      if (enum_.size() == rawheap::kTypeCount) return;  // no object can have it
      const bool is_known = value.number < kNodeKindNames.size();
      enum_.emplace_back(value.path[1].key,
                         is_known ? static_cast<NodeKind>(value.number) : NodeKind::kHidden);
    } else if (value.is_at({"type_layout", "Type_range", "*"}) && value.kind == Kind::kString) {
      bounds_[value.path[2].key] = value.string;
    }
  }

  void read_type_list(const JsonValue& value) {
    if (value.path.size() == 1) {
      value.expect(Kind::kArray);
      has_type_list_ = true;
    } else if (value.path.size() == 2) {
      value.expect(Kind::kObject);
      if (!list_.empty() && list_.back().name.empty()) value.refuse("follows a type with no name");
      list_.push_back({.file_offset = value.offset});
    } else if (value.path[2].key == "offsets") {
      read_fields(value, list_.back());
    } else {
      read_type_key(value, list_.back());
    }
  }

  void read_type_key(const JsonValue& value, TypeDescription& type) {
    const std::string_view key = value.path[2].key;
    if (value.path.size() == 4 && key == "parents" && value.path[3].index == 0) {
      type.parent_name = value.as_string();
    }
    if (value.path.size() != 3) return;
    if (key == "name") type.name = value.as_string();
    if (key == "parents") type.has_parent_list = value.kind == Kind::kArray;
    if (key == "end_offset") type.end_offset = value.as_u32();
    if (key == "visit_type") type.is_array = value.string == "Array";
    if (key == "weir_name") type.weir_name = graph_.add_string(value.as_string());
    if (key == "weir_number") type.weir_number = value.as_u32();
  }

  void read_fields(const JsonValue& value, TypeDescription& type) {
    if (value.path.size() == 4) {
      value.expect(Kind::kObject);
      type.fields.push_back({.offset = 0, .size_bytes = 0, .name = empty_string_});
    } else if (value.path.size() == 5) {
      const std::string_view key = value.path[4].key;
      if (key == "name") type.fields.back().name = graph_.add_string(value.as_string());
      if (key == "offset") type.fields.back().offset = value.as_u32();
      if (key == "size") type.fields.back().size_bytes = value.as_u32();
    }
  }

  void read_additions(const JsonValue& value) {
    if (value.is_at({"weir", "format"})) {
      metadata_.is_from_weir = value.as_u64() == rawheap::kWeirFormat;
    } else if (value.is_at({"weir", "native_size_words"})) {
      metadata_.has_native_size_words = value.as_u64() != 0;
    } else if (value.is_at({"weir", "root_groups", "[]"})) {
      value.expect(Kind::kObject);
      graph_.root_runs.emplace_back();
    } else if (value.is_at({"weir", "root_groups", "[]", "name"})) {
      graph_.root_runs.back().group = value.as_string();
    } else if (value.is_at({"weir", "root_groups", "[]", "count"})) {
      graph_.root_runs.back().count = value.as_u32();
    }
  }

  const TypeDescription* description_of(const std::string& name) const {
    const auto found = by_name_.find(name);
    return found == by_name_.end() ? nullptr : found->second;
  }

  // A type and its ancestors, the oldest first.
  std::vector<const TypeDescription*> lineage_of(const TypeDescription* type) {
    std::vector<const TypeDescription*> lineage;
    for (; type != nullptr; type = type->parent) {
      if (lineage.size() == list_.size()) {
        refuse_at(type->file_offset, "type ", quoted_name(type->name), " is its own ancestor");
      }
      const std::uint64_t cost = 1 + type->fields.size();
      if (cost > budget_) refuse_at(type->file_offset, "the types inherit too many fields");
      budget_ -= cost;
      lineage.push_back(type);
    }
    std::ranges::reverse(lineage);
    return lineage;
  }

  // A field's offset counts from the end of its type's parent.
  RawType flatten(const TypeDescription* description) {
    RawType type;
    for (const TypeDescription* ancestor : lineage_of(description)) {
      for (RawType::Field field : ancestor->fields) {
        field.offset += type.end_offset;
        if (ancestor->has_parent_list) type.fields.push_back(field);
      }
      type.end_offset += ancestor->end_offset;
      type.is_array |= ancestor->is_array;
    }
    std::ranges::sort(type.fields, {}, [](const RawType::Field& field) {
      return std::pair(field.offset, field.name);
    });
    return type;
  }

  // A type's number is its position among the keys of "type_enum", which a JSON tool may reorder.
  // In Weir's files "type_list" has the same order, after INVALID and before WEIR_LEAF.
  void restore_type_order() {
    const auto rank = [&](const EnumEntry& entry) -> std::ptrdiff_t {
      if (entry.first == "INVALID") return -1;
      const TypeDescription* const description = description_of(entry.first);
      return description == nullptr ? std::ssize(list_) : description - list_.data();
    };
    // Entries of one rank keep their order.
    std::multimap<std::ptrdiff_t, EnumEntry> ranked;
    for (const EnumEntry& entry : enum_) ranked.emplace(rank(entry), entry);
    enum_.clear();
    for (auto& [place, entry] : ranked) enum_.push_back(std::move(entry));
  }

  // Other files have no second record of the order, but INVALID is their type 0.
  void check_type_order() const {
    const auto invalid = std::ranges::find(enum_, "INVALID", &EnumEntry::first);
    if (invalid == enum_.begin() || invalid == enum_.end()) return;
    if (!std::ranges::is_sorted(enum_, {}, &EnumEntry::first)) return;
    refuse_at(offset_,
              "the keys of 'type_enum' have been sorted, and only their order gave the types their "
              "numbers; use the metadata as it was written");
  }

  // A bound that is left out is type 0.
  std::uint32_t bound(const std::string& key) {
    const auto found = std::ranges::find(enum_, bounds_[key], &EnumEntry::first);
    return found == enum_.end() ? 0 : static_cast<std::uint32_t>(found - enum_.begin());
  }

  void add_numbered_types() {
    const std::pair leaves(bound("string_first"), bound("string_last"));
    const std::pair js_objects(bound("js_object_first"), bound("js_object_last"));
    for (std::uint32_t number = 0; number < enum_.size(); ++number) {
      const auto& [name, kind] = enum_[number];
      const TypeDescription* const description = description_of(name);
      RawType type = flatten(description);
      type.kind = kind;
      type.is_leaf = number >= leaves.first && number <= leaves.second;
      type.has_inline_properties = number >= js_objects.first && number <= js_objects.second;
      type.is_global_env = name == "GLOBAL_ENV";
      type.is_native_pointer = name == "JS_NATIVE_POINTER";
      if (metadata_.is_from_weir) {
        const bool is_renamed = description != nullptr && description->weir_name;
        type.name = type.node_name = is_renamed ? *description->weir_name : graph_.add_string(name);
      } else {
        type.name = graph_.add_string(name);
        type.node_name = type.is_leaf ? empty_string_ : graph_.add_string(in_lower_case(name));
      }
      metadata_.types[number] = std::move(type);
    }
  }

  // The types that share their low byte with a numbered one.
  void add_folded_types() {
    for (const TypeDescription& description : list_) {
      if (!description.weir_number) continue;
      const auto shared = metadata_.types.find(*description.weir_number % rawheap::kTypeCount);
      if (shared == metadata_.types.end()) {
        refuse_at(description.file_offset, "'weir_number' names no type of 'type_enum'");
      }
      RawType type = flatten(&description);
      type.kind = shared->second.kind;
      type.is_leaf = shared->second.is_leaf;
      type.name = type.node_name =
          description.weir_name ? *description.weir_name : graph_.add_string(description.name);
      metadata_.types[*description.weir_number] = std::move(type);
    }
  }

  std::optional<RawType::Field> find_field(const std::string& type, std::string_view name) {
    for (const RawType::Field& field : flatten(description_of(type)).fields) {
      if (graph_.strings[field.name] == name) return field;
    }
    return std::nullopt;
  }

  void find_special_fields() {
    if (const auto field = find_field("HCLASS", "BitField")) {
      metadata_.type_number_offset = field->offset;
    }
    if (const auto field = find_field("TAGGED_ARRAY", "Length")) {
      metadata_.array_length_offset = field->offset;
    }
    if (const auto field = find_field("TAGGED_ARRAY", "Data")) {
      if (field->size_bytes == rawheap::kWordBytes) metadata_.array_data_offset = field->offset;
    }
    if (const auto field = find_field("JS_NATIVE_POINTER", "BindingSize")) {
      metadata_.native_size_offset = field->offset;
    }
  }

  std::string_view json_;
  std::uint64_t offset_;
  Graph& graph_;
  std::uint64_t budget_;
  std::uint32_t empty_string_ = 0;

  bool has_version_ = false;
  bool has_type_list_ = false;
  std::vector<EnumEntry> enum_;
  std::vector<TypeDescription> list_;
  std::map<std::string, const TypeDescription*> by_name_;
  std::map<std::string, std::string> bounds_;
  Metadata metadata_;
};

}  // namespace

Metadata parse_metadata(std::string_view json, std::uint64_t offset, Graph& graph) {
  return MetadataParser(json, offset, graph).parse();
}

}  // namespace weir::dump
