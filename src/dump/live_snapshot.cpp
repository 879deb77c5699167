// Writes a live heap as a .heapsnapshot. The nodes are the root, its groups, and the objects.
//
// Every object is of the kind "object": DevTools hides the names of arrays and hidden nodes, and
// moves their sizes to their owners.
#include <vector>

#include "src/dump/live_graph.h"
#include "src/dump/snapshot_writer.h"

namespace weir::dump {
namespace {

class LiveSnapshot {
 public:
  LiveSnapshot(const LiveGraph& graph, OutputFile& out)
      : graph_(graph),
        groups_(graph.reachable().root_groups),
        first_object_node_(1 + groups_.size()),
        edge_count_(count_edges()),
        writer_(out, {.node_count = first_object_node_ + graph.reachable().object_count,
                      .edge_count = edge_count_,
                      .has_type_names = static_cast<bool>(graph.options().object_name),
                      .has_hashes = graph.options().hash_in_ids}) {}

  void write() {
    list_fixed_strings();
    write_nodes();
    write_edges();
    write_strings();
    writer_.finish();
  }

 private:
  std::uint64_t count_edges_of(const LiveObject& object) const {
    std::uint64_t count = 0;
    graph_.for_each_edge(object, [&](const LiveEdge&) { ++count; });
    return count;
  }

  std::uint64_t count_root_edges() const { return groups_.size() + graph_.reachable().root_count; }

  std::uint64_t count_edges() const {
    std::uint64_t count = count_root_edges();
    graph_.for_each_object("counting",
                           [&](const LiveObject& object) { count += count_edges_of(object); });
    return count;
  }

  // A name for each node above the objects; then each type's name, followed by those of its slots.
  void list_fixed_strings() {
    fixed_strings_.emplace_back("");
    for (const RootGroup& group : groups_) fixed_strings_.emplace_back(group.name);
    type_names_.resize(graph_.view().shapes().size());
    for (const Shape& shape : graph_.view().shapes()) {
      if (shape.type == nullptr || graph_.reachable().counts_by_type[shape.id] == 0) continue;
      type_names_[shape.id] = static_cast<std::uint32_t>(fixed_strings_.size());
      fixed_strings_.emplace_back(shape.type->name());
      for (const Shape::NamedSlot& slot : shape.named_slots) fixed_strings_.push_back(slot.name);
      if (!shape.type->has_tail()) continue;
      for (const Shape::NamedSlot& slot : shape.element_slots) fixed_strings_.push_back(slot.name);
    }
  }

  void write_synthetic_node(std::uint32_t node, std::uint64_t id, std::uint64_t edge_count) {
    writer_.add_node({.id = id, .name = node, .type_name = node, .kind = NodeKind::kSynthetic},
                     edge_count);
  }

  void write_nodes() {
    write_synthetic_node(0, kRootId, groups_.size());
    for (std::uint32_t node = 1; node < first_object_node_; ++node) {
      write_synthetic_node(node, std::uint64_t{2} * node, groups_[node - 1].count);
    }

    // The objects' own names come last in the file; until then a bit says who has one.
    const auto& object_name = graph_.options().object_name;
    if (object_name) is_named_.resize(graph_.reachable().object_count);
    auto next_string = static_cast<std::uint32_t>(fixed_strings_.size());
    std::uint64_t edge_count = count_root_edges();
    graph_.for_each_object("writing objects", [&](const LiveObject& object) {
      const std::uint32_t type_name = type_names_[object.shape.id];
      const bool is_named = object_name && !object_name(object.ref).empty();
      if (is_named) is_named_[object.index] = true;
      const std::uint64_t own_edge_count = count_edges_of(object);
      edge_count += own_edge_count;
      writer_.add_node({.id = graph_.id_of(object),
                        .self_bytes = graph_.size_of(object),
                        .native_bytes = graph_.native_bytes_of(object),
                        .name = is_named ? next_string++ : type_name,
                        .type_name = type_name},
                       own_edge_count);
    });
    if (edge_count != edge_count_) refuse_changing_answers();
  }

  void write_edge(EdgeKind kind, std::uint64_t label, Ref target) {
    writer_.add_edge(kind, label, first_object_node_ + graph_.index_of(target));
    ++written_edge_count_;
  }

  void write_root_edges() {
    for (std::uint64_t node = 1; node < first_object_node_; ++node) {
      writer_.add_edge(EdgeKind::kElement, node, node);
      ++written_edge_count_;
    }
    auto group = groups_.begin();
    std::uint64_t position = 0;
    graph_.for_each_root([&](Ref object) {
      if (position == group->count) {
        ++group;
        position = 0;
      }
      write_edge(EdgeKind::kElement, position++, object);
    });
  }

  void write_edges() {
    writer_.begin_edges();
    write_root_edges();
    graph_.for_each_object("writing references", [&](const LiveObject& object) {
      const std::uint64_t named_count = object.shape.named_slots.size();
      graph_.for_each_edge(object, [&](const LiveEdge& edge) {
        if (edge.slot >= named_count && !edge.is_weak)
          return write_edge(EdgeKind::kElement, edge.slot - named_count, edge.target);
        // A weak edge has a name and no index, so in a tail it takes that of its field.
        const std::uint64_t name =
            edge.slot < named_count
                ? edge.slot
                : named_count + (edge.slot - named_count) % object.shape.element_slots.size();
        write_edge(edge.is_weak ? EdgeKind::kWeak : EdgeKind::kProperty,
                   type_names_[object.shape.id] + 1 + name, edge.target);
      });
    });
    if (written_edge_count_ != edge_count_) refuse_changing_answers();
  }

  void write_strings() {
    writer_.begin_strings();
    for (const std::string_view text : fixed_strings_) writer_.add_string(text);
    if (is_named_.empty()) return;
    graph_.for_each_object("writing names", [&](const LiveObject& object) {
      if (is_named_[object.index]) writer_.add_string(graph_.options().object_name(object.ref));
    });
  }

  const LiveGraph& graph_;
  const std::vector<RootGroup>& groups_;
  std::uint64_t first_object_node_;
  std::uint64_t edge_count_;
  SnapshotWriter writer_;
  std::vector<std::string_view> fixed_strings_;
  std::vector<std::uint32_t> type_names_;  // by type id
  std::vector<bool> is_named_;             // by object
  std::uint64_t written_edge_count_ = 0;
};

}  // namespace

void write_snapshot(const LiveGraph& graph, OutputFile& out) { LiveSnapshot(graph, out).write(); }

}  // namespace weir::dump
