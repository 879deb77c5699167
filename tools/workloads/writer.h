// The vocabulary that the compiled workloads are written in. Registers hold bare Refs under every
// encoding: a tag goes on at a store and comes off at a load.
#pragma once

#include <initializer_list>
#include <optional>
#include <utility>
#include <vector>

#include "stubs/builder.h"
#include "tools/workloads/workload.h"

namespace weir::workloads {

using detail::Cond;
using detail::kRegisters;
using detail::Operand;

// The places that hold references across a safepoint.
using Live = std::vector<Location>;

// A field of a new object, and the Ref or number that it starts with.
struct Initial {
  Field field;
  Operand content;
};

class Writer {
 public:
  // Writer's own: no caller keeps anything in it.
  static constexpr Reg kSpare = kRegisters.scratch[5];

  explicit Writer(Emitter& emitter) : emitter_(emitter) {}

  Emitter& emitter() const { return emitter_; }
  detail::Builder& ops() const { return emitter_.builder(); }

  // ---- Functions and control flow

  // A function that returns at the end of `body`. A failed allocation in it throws HeapExhausted.
  void function(std::string_view name, Label entry, const FrameInfo& frame, const auto& body) {
    detail::align_code(emitter_, 32);
    ops().bind(entry);
    emitter_.begin_function(name, frame);
    // One operation gets short jumps, but trash_temps acts only between operations.
    ops().options().trash_temps ? body() : ops().operation("function", body);
    end_function();
  }

  // do { body; counter += stride } while (counter < limit). The limit may be a stack word.
  void count_up(Reg counter, Operand stride, const auto& limit, const auto& body) {
    const Label again = ops().new_label();
    ops().bind(again);
    body();
    ops().add(counter, counter, stride);
    branch_if_below(counter, limit, again);
  }

  // ---- Objects

  void make(Reg result, const Type& type, const std::vector<Initial>& fields, Live live);
  void make_table(Reg result, const Type& type, std::uint64_t slots, Live live);

  void load(Reg result, const SlotAt& slot);  // of a slot that is known to hold a reference
  void load(Reg result, Reg object, const Field& field) {
    load(result, Emitter::field(object, field));
  }
  void load_or(Reg result, const SlotAt& slot, Label if_null);
  void store(const SlotAt& slot, Reg object, Facts facts = {});  // `object` is not null
  void store(Reg owner, const Field& field, Reg object) {
    store(Emitter::field(owner, field), object);
  }
  // Traps unless `index` is below the array's length, as a safe language must.
  void check_index(Reg array, Reg index);

  // ---- The definition's arithmetic

  void next(Reg x);
  void pick(Reg result, Reg x, std::uint64_t n);
  void mix(Reg h, Reg value);

 private:
  void end_function();
  void branch_if_below(Reg counter, Operand limit, Label target);
  void branch_if_below(Reg counter, const Mem& limit, Label target);
  Safepoint may_fail(Live live);
  Label label_for(std::optional<Label>& exit);

  Emitter& emitter_;
  // The open function's ways out, if it has used them.
  std::optional<Label> exhausted_;
  std::optional<Label> out_of_bounds_;
};

// Calls of the two recursive functions on one type of tree. They keep only kRegisters.saved, and
// `live` lists those that hold references.
class TreeFunctions {
 public:
  // Emits both functions.
  TreeFunctions(Writer& writer, const TreeType& tree);

  // kRegisters.result = build(depth), or payload(depth, value). The depth is at least 1.
  void build(Operand depth, Operand value, Live live) const;
  // kRegisters.result = count(root), or total(root). The root has children.
  void total(Reg root, Live live) const;

 private:
  void emit_subtree(Reg result, std::uint32_t level, std::uint64_t place, Live live);
  void emit_node(Reg result, std::uint32_t level, std::uint64_t place, std::vector<Initial> fields,
                 Live live);
  void emit_value(Reg result, std::uint32_t level, std::uint64_t place);
  void emit_visit(std::uint32_t level, const Live& live);
  void emit_weight(Reg node) const;
  void emit_children(std::uint32_t level, const Live& live);

  Writer& writer_;
  detail::Builder& ops_;
  const TreeType& tree_;
  Label build_;
  Label total_;
};

}  // namespace weir::workloads
