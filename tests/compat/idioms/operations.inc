// The body of a function that has `weir::Mutator& mutator`, `const weir::Type& type` and
// `const weir::Field& field`.
const weir::Interpreter& interpreter = mutator;
weir::HandleScope scope(mutator);
weir::ShadowFrame<1> frame(mutator);
const weir::Handle handle = scope.hold(mutator.allocate(type));
frame[0].set(mutator.allocate_array(type, 3));
frame[0].set(scope.hold(handle.value()).value());
const weir::Ref object = interpreter.allocate(type);
const weir::Slot slot = weir::Interpreter::field(object, field);
const weir::Value value = mutator.box(handle.ref());

mutator.store(slot, value);
mutator.store(slot, object, weir::kFresh);
mutator.store(object, field, mutator.load(object, field));
mutator.store(object, field, mutator.load_ref(object, field));
mutator.store(mutator.element(object, 1), mutator.load_ref(slot));
mutator.store_null(slot);
mutator.store_release(slot, mutator.load_acquire(slot));
mutator.store_owned(object, slot, mutator.load_weak(slot));
mutator.compare_and_swap(slot, value, mutator.exchange(slot, value));
mutator.copy_slots(slot, slot, 2);
mutator.fill_slots(slot, 2, value);
interpreter.store(slot, interpreter.load(slot));
if (mutator.is_instance(object, type) && mutator.can_store(object, value)) mutator.clone(object);

const weir::RefCodec& codec = mutator.codec();
if (codec.is_ref(value)) handle.set(codec.unbox(codec.decode(codec.encode(codec.box(object)))));
weir::Interpreter::publish();
weir::Mutator::of(mutator.thread()).poll();
