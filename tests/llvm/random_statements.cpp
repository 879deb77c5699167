// The simple statements of a random program.
#include "tests/llvm/random_writer.h"

namespace weir::test {

Step FunctionWriter::statements(int count) {
  std::vector<Step> steps(static_cast<std::size_t>(count));
  for (Step& step : steps) step = statement();
  return [=](ModelFrame& f) {
    for (const Step& step : steps) step(f);
  };
}

Step FunctionWriter::statement() {
  using W = FunctionWriter;
  if (depth_ < 2 && random_.one_in(5)) {
    depth_++;
    Step step = random_.one_in(3) ? choice() : loop();
    depth_--;
    return step;
  }
  if (depth_ < 2 && !callees_.empty() && random_.one_in(8)) return call();
  if (random_.one_in(12)) return new_sequence(any_of(random_.pick({Sort::kArray, Sort::kRecord})));
  return (
      this->*random_.pick({&W::new_node,   &W::new_node,    &W::new_node,   &W::clone,
                           &W::load_slot,  &W::load_slot,   &W::store_slot, &W::store_slot,
                           &W::store_slot, &W::update_slot, &W::cast,       &W::cast,
                           &W::observe,    &W::observe,     &W::use_data,   &W::use_weak_and_raw,
                           &W::use_root,   &W::bulk,        &W::copy_loop,  &W::cursor_loop,
                           &W::safepoint,  &W::safepoint}))();
}

// ---- Allocation

// Some of its fields are written at once, and the others must read as zero.
Step FunctionWriter::new_node() {
  const Variable target = any_of(Sort::kNode);
  const Type* const type = random_.pick({&types_.node, &types_.branch});
  const bool may_fail = random_.one_in(3);
  const std::string object =
      define("call REF @weir.", may_fail ? "try_" : "", "allocate(ptr @", type->name(), ")");
  if (may_fail) {
    when(define("icmp eq REF ", object, ", null"), [&] {
      line("call void @llvm.trap()");
      line("unreachable");
      bind(new_label());
    });
  }
  std::vector<std::pair<ModelObject::NodeSlot, Term<ModelValue>>> fields;
  for (const auto slot : {ModelObject::kRight, ModelObject::kLeft}) {
    if (random_.one_in(3)) continue;
    fields.emplace_back(slot, some_value());
    store(offset(object, type->field(ModelObject::kSlotNames[slot]).offset),
          fields.back().second.ssa);
  }
  const bool has_id = !random_.one_in(4);
  if (has_id) {
    const std::string id = define("load i64, ptr %number");
    line("store i64 ", id, ", REF ", offset(object, type->field("id").offset));
  }
  set_object(target, object);
  return [=](ModelFrame& f) {
    ModelObject* const made = f.model.allocate(*type);
    for (const auto& [slot, value] : fields) made->slots[slot] = value.of(f);
    if (has_id) made->data[0] = f.number;
    f[target] = {made};
  };
}

Step FunctionWriter::new_sequence(Variable target) {
  const std::uint64_t most = random_.pick<std::uint64_t>({3, 12, 80});
  Term<std::uint64_t> last{std::to_string(most), [=](ModelFrame&) { return most; }};
  const bool is_constant = random_.one_in(3);
  if (!is_constant) last = number_below(last);
  const std::string length =
      is_constant ? std::to_string(most + 1) : define("add i64 ", last.ssa, ", 1");
  const bool is_array = target.sort == Sort::kArray;
  set_object(target, define("call REF @weir.allocate_array(ptr ", is_array ? "@Array" : "@Record",
                            ", i64 ", length, ")"));
  return [=, type = is_array ? &types_.array : &types_.record](ModelFrame& f) {
    f[target] = {f.model.allocate(*type, last.of(f) + 1)};
  };
}

Step FunctionWriter::clone() {
  const Variable source = any_of(random_.pick({Sort::kNode, Sort::kArray, Sort::kRecord}));
  const Variable target = any_of(source.sort);
  set_object(target, define("call REF @weir.clone(REF ", object_in(source), ")"));
  return [=](ModelFrame& f) { f[target] = {&f.model.objects.emplace_back(*f[source].object)}; };
}

// ---- Slots

Step FunctionWriter::load_slot() {
  const Variable target = any_of(Sort::kAny);
  const Place place = some_place();
  set_value(target, random_.one_in(8) ? define("call REF @weir.load_acquire(REF ", place.ssa, ")")
                                      : load(place.ssa));
  return [=](ModelFrame& f) { f[target] = *place.of(f); };
}

// The address is sometimes computed before a safepoint.
Step FunctionWriter::store_slot() {
  const Place place = some_place();
  const Term<ModelValue> value = some_value();
  if (random_.one_in(4)) define("call REF @tick(ptr %thread, REF null)");
  if (!random_.one_in(6)) {
    store(place.ssa, value.ssa);
  } else if (may_be_plain()) {
    line("store atomic REF ", value.ssa, ", REF ", place.ssa,
         random_.pick({" monotonic", " release", " seq_cst"}), ", align 8");
  } else {
    line("call void @weir.store_release(REF ", place.ssa, ", REF ", value.ssa, ")");
  }
  return [=](ModelFrame& f) { *place.of(f) = value.of(f); };
}

Step FunctionWriter::update_slot() {
  const Variable target = any_of(Sort::kAny);
  const Place place = some_place();
  const Term<ModelValue> value = some_value();
  Term<ModelValue> expected{"", [=](ModelFrame& f) { return *place.of(f); }};
  const bool is_plain = may_be_plain();
  if (random_.one_in(3)) {
    const std::string operands = detail::concat("REF ", place.ssa, ", REF ", value.ssa);
    set_value(target, is_plain ? define("atomicrmw xchg ", operands, " seq_cst")
                               : define("call REF @weir.exchange(", operands, ")"));
  } else {
    random_.one_in(2) ? void(expected = some_value()) : void(expected.ssa = load(place.ssa));
    const std::string operands =
        detail::concat("REF ", place.ssa, ", REF ", expected.ssa, ", REF ", value.ssa);
    set_value(target, is_plain ? define("extractvalue {REF, i1} ",
                                        define("cmpxchg ", operands, " seq_cst seq_cst"), ", 0")
                               : define("call REF @weir.compare_and_swap(", operands, ")"));
  }
  return [=](ModelFrame& f) {
    const ModelValue old = *place.of(f);
    if (old == expected.of(f)) *place.of(f) = value.of(f);
    f[target] = old;
  };
}

// A weak slot is cleared only if the strong one beside it has been lost.
Step FunctionWriter::use_weak_and_raw() {
  const Variable holder = any_of(Sort::kNode);
  const Variable other = any_of(Sort::kNode);
  const Variable target = any_of(Sort::kAny);
  const std::string object = object_in(holder);
  const auto slot = [&](const char* name) {
    return offset(object, types_.node.field(name).offset);
  };
  switch (random_.below(4)) {
    case 0: {
      const Term<ModelValue> value = some_value();
      store(slot("keeper"), value.ssa);
      line("call void @weir.store.weak(REF ", slot("weak"), ", REF ", value.ssa, ")");
      return [=](ModelFrame& f) {
        std::vector<ModelValue>& slots = f[holder].object->slots;
        slots[ModelObject::kKeeper] = slots[ModelObject::kWeak] = value.of(f);
      };
    }
    case 1:
      set_value(target, define("call REF @weir.load.weak(REF ", slot("weak"), ")"));
      return [=](ModelFrame& f) { f[target] = f[holder].object->slots[ModelObject::kWeak]; };
    case 2: {
      const std::string value = object_in(other);
      line("call void @weir.store.raw(REF ", slot("raw"), ", REF ", value, ")");
      return [=](ModelFrame& f) { f[holder].object->slots[ModelObject::kRaw] = f[other]; };
    }
    default: {
      const std::string raw = define("call REF @weir.load.raw(REF ", slot("raw"), ")");
      define("call REF @tick(ptr %thread, REF null)");
      when(define("icmp ne REF ", raw, ", null"), [&] { set_object(other, raw); });
      return [=](ModelFrame& f) {
        const ModelValue held = f[holder].object->slots[ModelObject::kRaw];
        if (held.object != nullptr) f[other] = held;
      };
    }
  }
}

Step FunctionWriter::use_root() {
  const Variable target = any_of(Sort::kAny);
  const Term<ModelValue> value = some_value();
  set_value(target, define("call REF @weir.load_root(ptr ROOT)"));
  line("call void @weir.store_root(ptr ROOT, REF ", value.ssa, ")");
  return [=](ModelFrame& f) { f[target] = std::exchange(f.model.root, value.of(f)); };
}

// ---- Types and data

Step FunctionWriter::cast() {
  const Variable source = any_of(Sort::kAny);
  const Variable target = any_of(random_.pick({Sort::kNode, Sort::kNode, Sort::kArray}));
  const bool is_node = target.sort == Sort::kNode;
  const std::string value = value_in(source);
  when(define("call i1 @weir.is_ref(REF ", value, ")"), [&] {
    when(define("call i1 @weir.is_instance(REF ", object_in(source), ", ptr ",
                is_node ? "@Node" : "@Array", ")"),
         [&] { set_value(target, value); });
  });
  return [=, type = is_node ? &types_.node : &types_.array](ModelFrame& f) {
    if (f[source].object != nullptr && f[source].object->type->is_subtype_of(*type))
      f[target] = f[source];
  };
}

Step FunctionWriter::observe() {
  const Variable source = any_of(Sort::kAny);
  const std::string value = value_in(source);
  when(
      define("call i1 @weir.is_ref(REF ", value, ")"),
      [&] {
        const std::string test =
            define("call i1 @weir.is_instance(REF ", object_in(source), ", ptr @Branch)");
        take_in(define("select i1 ", test, ", i64 3, i64 5"));
      },
      [&] { take_in(refs_.has_tags() ? define("ptrtoint REF ", value, " to i64") : "0"); });
  return [=, branch = &types_.branch](ModelFrame& f) {
    const ModelValue held = f[source];
    f.take_in(held.object == nullptr ? held.number : (held.object->type == branch ? 3 : 5));
  };
}

// Reads a node's id and a datum of 4 bytes, and then changes that.
Step FunctionWriter::use_data() {
  const Variable node = any_of(Sort::kNode);
  take_in(define("load i64, REF ", offset(object_in(node), types_.node.field("id").offset)));
  const Variable holder = any_of(random_.pick({Sort::kNode, Sort::kRecord}));
  const std::string object = object_in(holder);
  Term<std::uint64_t> index{"", [](ModelFrame&) { return 1; }};
  std::string place;
  if (holder.sort == Sort::kNode) {
    place = offset(object, types_.node.field("small").offset);
  } else {
    index = index_into(holder, object);
    place = tail_field(object, "key", index.ssa);
  }
  take_in(define("zext i32 ", define("load i32, REF ", place), " to i64"));
  line("store i32 ", define("trunc i64 ", define("load i64, ptr %number"), " to i32"), ", REF ",
       place);
  return [=](ModelFrame& f) {
    f.take_in(f[node].object->data[0]);
    std::uint64_t& datum = f[holder].object->data[index.of(f)];
    f.take_in(datum);
    datum = static_cast<std::uint32_t>(f.number);
  };
}

}  // namespace weir::test
