// What a program may do with Interpreter and Mutator as classes, beyond calling them.
namespace weir {
class Interpreter;
class Mutator;
class Handle;
}  // namespace weir

#include <weir/heap.h>

#include <type_traits>

using weir::Facts, weir::Field, weir::Interpreter, weir::Mutator, weir::Ref, weir::Slot;
using weir::TypeInfo, weir::Value;

// ---- Copies and conversions

static_assert(sizeof(Interpreter) == 2 * sizeof(void*));
static_assert(std::is_trivially_copyable_v<Interpreter> && std::is_standard_layout_v<Interpreter>);
static_assert(std::is_copy_assignable_v<Interpreter>);

Interpreter slice(Mutator& mutator) { return mutator; }
const Interpreter& up(Mutator& mutator) { return mutator; }
Mutator& down(Interpreter& interpreter) { return static_cast<Mutator&>(interpreter); }

// ---- Pointers to members: each is a member of Interpreter itself, even through Mutator

template <class Result, class... Parameters>
void bind(Result (Interpreter::* /*member*/)(Parameters...) const) {}

template <class T>
void bind_all() {
  bind(&T::thread), bind(&T::load_acquire), bind(&T::load_weak), bind(&T::store_null);
  bind(&T::store_release), bind(&T::store_owned), bind(&T::compare_and_swap), bind(&T::exchange);
  bind(&T::copy_slots), bind(&T::fill_slots), bind(&T::box), bind(&T::unbox), bind(&T::is_ref);
  bind(&T::allocate), bind(&T::allocate_array), bind(&T::clone), bind(&T::load_type);
  bind(&T::array_length), bind(&T::object_size), bind(&T::is_subtype), bind(&T::is_instance);
  bind(&T::can_store), bind(&T::poll);
  bind<Value, Slot>(&T::load);
  bind<void, Slot, Value, Facts>(&T::store);
}
template void bind_all<Interpreter>();
template void bind_all<Mutator>();

template <Value (Interpreter::*kLoad)(Slot) const>
Value load_through(const Interpreter& interpreter, Slot slot) {
  return (interpreter.*kLoad)(slot);
}
Value load_twice(Mutator& mutator, Slot slot) {
  load_through<&Interpreter::load>(mutator, slot);
  return load_through<&Mutator::load>(mutator, slot);
}
Slot (*field_of)(Ref, const Field&) = &Interpreter::field;

// ---- Friends

class Secret {
  friend class weir::Interpreter;
  friend class weir::Mutator;
  friend Ref weir::Interpreter::allocate(const TypeInfo&) const;
  friend Value weir::Interpreter::load(Slot) const;
};

// ---- Derived classes

// A member of a base class would hide these.
int put(int), has(int), vm(int), wide(int), fixed(int), constants(int), is_raw(int), is_small(int);

class View : private Interpreter {
 public:
  using Interpreter::allocate;
  using Interpreter::Interpreter;
  using Interpreter::load;
  using Interpreter::store;

  int own() const { return vm(0) + is_small(0); }
};

class Context : public Mutator {
 public:
  using Interpreter::allocate;
  using Interpreter::poll;
  using Mutator::Mutator;
  using Mutator::store;

  Value base_load(Slot slot) const { return Interpreter::load(slot); }
  int own() const { return put(0) + has(0) + wide(0) + fixed(0) + constants(0) + is_raw(0); }
};

Value use(const weir::VmConfig& config, Context& context, const TypeInfo& type, Slot slot) {
  const View view(config, context.thread());
  context.store(slot, view.allocate(type));
  context.poll();
  return view.load(slot);
}

// ---- Names of the program's own

// A base class in weir::detail would bring in that namespace's refuse, which fits better.
int refuse(const Interpreter&, const char*);
int refuse_for(Mutator& mutator) { return refuse(mutator, "no"); }

using namespace weir;
struct BasicInterpreter {};
BasicInterpreter basic;
