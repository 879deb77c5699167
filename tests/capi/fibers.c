/* Stacks from C: switched by swapcontext, by weir_transfer and in emitted code. docs/c-api.md
 * quotes this. */
#include <pthread.h>
#include <ucontext.h>

#include "tests/capi/c_paster.h"

enum { STACK_BYTES = 256 << 10 };

typedef struct fiber {
  weir_stack* stack;
  void* memory;
  ucontext_t context;
  weir_ref value; /* an interpreter's */
  const weir_loaded_code* code;
  uint64_t result;
} fiber;

static ucontext_t scheduler;
static weir_stack* resumer;
static int released_count;

static void trace(void* context, weir_visitor* visitor) {
  weir_visit(visitor, (weir_slot){(void*)&((fiber*)context)->value, WEIR_SLOT_RAW});
}

static void release(void* context) {
  free(((fiber*)context)->memory);
  free(context);
  released_count++;
}

static fiber* make_fiber(void) {
  fiber* made = calloc(1, sizeof *made);
  EXPECT(made != NULL);
  weir_stack_options options = WEIR_STACK_OPTIONS_INIT;
  options.name = "worker";
  options.memory = made->memory = malloc(STACK_BYTES);
  options.size_bytes = STACK_BYTES;
  options.trace = trace;
  options.on_release = release;
  options.context = made;
  CHECK(weir_stack_new(main_thread, &options, &made->stack));
  return made;
}

/* ---- swapcontext */

static fiber* running;

static void start_context(fiber* started, void (*body)(void)) {
  EXPECT(getcontext(&started->context) == 0);
  started->context.uc_stack.ss_sp = started->memory;
  started->context.uc_stack.ss_size = STACK_BYTES;
  makecontext(&started->context, body, 0);
}

static void resume_context(fiber* next) {
  running = next;
  CHECK(weir_switch_to(main_thread, next->stack));
  swapcontext(&scheduler, &next->context);
}

static void yield_context(void) {
  CHECK(weir_switch_to(main_thread, weir_own_stack(main_thread)));
  swapcontext(&running->context, &scheduler);
}

static uint64_t yield_from_code(weir_thread* thread, weir_ref kept, uint64_t data) {
  EXPECT(weir_current_stack(thread) == running->stack);
  EXPECT(strcmp(weir_stack_name(running->stack), "worker") == 0);
  running->value = make_cell(thread, 100 * number_of(kept) + data);
  yield_context();
  return 0;
}

static void run_code(void) {
  fiber* self = running;
  self->result = run(main_thread, self->code, self->result, 1);
  self->result += number_of(self->value);
  yield_context();
}

static void test_two_fibers_keep_their_frames_and_traced_slots(void) {
  paster f;
  begin(&f);
  call_c(&f, yield_from_code);
  call_c(&f, add_up);
  leave(&f);
  weir_loaded_code* code = finish(&f, "yields");

  fiber* fibers[2];
  for (uint64_t i = 0; i < 2; i++) {
    fibers[i] = make_fiber();
    fibers[i]->code = code;
    fibers[i]->result = 3 + i;
    start_context(fibers[i], run_code);
    resume_context(fibers[i]);
    EXPECT(weir_stack_thread(fibers[i]->stack) == NULL);
  }
  CHECK(weir_collect(heap));

  weir_ref replacement = make_cell(main_thread, 9000);
  CHECK(weir_stack_touch(main_thread, fibers[1]->stack));
  EXPECT(number_of(fibers[1]->value) == 401);
  fibers[1]->value = replacement;
  CHECK(weir_collect_young(heap));

  resume_context(fibers[0]);
  resume_context(fibers[1]);
  EXPECT(fibers[0]->result == 4 + 301 && fibers[1]->result == 5 + 9000);

  released_count = 0;
  weir_stack_free(fibers[0]->stack);
  weir_stack_free(fibers[1]->stack);
  EXPECT(released_count == 2);
  weir_loaded_code_free(code);
}

static void keep_a_plain_local(void) {
  weir_ref local = make_cell(main_thread, 77);
  yield_context();
  running->result = number_of(local);
  yield_context();
}

static void test_a_suspended_fiber_keeps_its_plain_locals(void) {
  fiber* keeper = make_fiber();
  start_context(keeper, keep_a_plain_local);
  resume_context(keeper);
  CHECK(weir_collect(heap));
  resume_context(keeper);
  EXPECT(keeper->result == 77);
  weir_stack_free(keeper->stack);
}

/* ---- weir_transfer */

static weir_exit count_up(void* context, weir_thread* thread, uint64_t word) {
  fiber* self = context;
  self->value = make_cell(thread, word);
  while (word != 0) {
    self->value = make_cell(thread, number_of(self->value) + word);
    CHECK(weir_transfer(thread, resumer, number_of(self->value), &word));
    thread = weir_stack_thread(self->stack);
  }
  return (weir_exit){resumer, 999};
}

static uint64_t resume(weir_thread* thread, const fiber* next, uint64_t word) {
  resumer = weir_current_stack(thread);
  CHECK(weir_transfer(thread, next->stack, word, &word));
  return word;
}

static void test_a_generator_ends_and_restarts(void) {
  fiber* generator = make_fiber();
  CHECK(weir_stack_restart(main_thread, generator->stack, count_up, generator));
  EXPECT(resume(main_thread, generator, 1) == 2);
  CHECK(weir_stack_restart(main_thread, generator->stack, count_up, generator));
  EXPECT(resume(main_thread, generator, 10) == 20);
  CHECK(weir_collect(heap));
  EXPECT(resume(main_thread, generator, 5) == 25);
  EXPECT(resume(main_thread, generator, 0) == 999);
  EXPECT(weir_transfer(main_thread, generator->stack, 0, NULL) == WEIR_INVALID);
  weir_stack_free(generator->stack);
}

static void test_a_suspended_stack_dies_with_its_object(void) {
  weir_ref object = NULL;
  weir_registration* root;
  CHECK(weir_add_roots(heap, "fiber", (weir_slot){(void*)&object, WEIR_SLOT_RAW}, 1, &root));
  fiber* generator = make_fiber();
  CHECK(weir_make_stack_object(main_thread, generator->stack, &object));
  CHECK(weir_stack_restart(main_thread, generator->stack, count_up, generator));
  EXPECT(resume(main_thread, generator, 4) == 8);

  weir_stack* found;
  released_count = 0;
  CHECK(weir_collect(heap));
  CHECK(weir_stack_of(main_thread, object, &found));
  EXPECT(released_count == 0 && found == generator->stack);
  EXPECT(resume(main_thread, generator, 1) == 9);

  CHECK(weir_stack_touch(main_thread, found));
  generator->value = object; /* a cycle */
  object = NULL;
  CHECK(weir_collect(heap));
  EXPECT(released_count == 1);
  weir_registration_free(root);
}

/* ---- In emitted code, and between threads */

static weir_exit enter_code(void* context, weir_thread* thread, uint64_t word) {
  const uint64_t result = run(thread, ((fiber*)context)->code, 30, word);
  return (weir_exit){resumer, result};
}

static void* finish_elsewhere(void* context) {
  weir_thread* thread;
  CHECK(weir_attach(heap, NULL, &thread));
  ((fiber*)context)->result = resume(thread, context, 12);
  weir_detach(thread);
  return NULL;
}

static uint64_t expect_own_thread(weir_thread* thread, weir_ref kept, uint64_t data) {
  EXPECT(thread != main_thread && data == bits_of(thread));
  return number_of(kept);
}

static bool add_site_and_cell(void* context, const weir_stack_frame* frame) {
  uint64_t kept;
  CHECK(weir_frame_get(frame, WEIR_LIVE_REF, 0, &kept));
  *(uint64_t*)context += frame->site_word + number_of(ref_of(kept));
  return true;
}

static void test_code_switches_and_resumes_on_another_thread(void) {
  weir_registers registers = WEIR_REGISTERS_INIT;
  registers.thread = THREAD;
  registers.inputs[0] = ARGUMENT_0; /* the stack */
  registers.inputs[1] = DATA;       /* the word */
  registers.result = DATA;
  weir_fragment* yield;
  CHECK(weir_fragment_switch_stack(config(), &registers, &yield));

  /* data = yield(data); return add_up() + expect_own_thread(a copy of the thread) */
  const weir_live live[] = {{WEIR_LIVE_REF, {KEPT}},
                            {WEIR_LIVE_THREAD, {THREAD}},
                            {WEIR_LIVE_THREAD, {WEIR_ON_STACK, 0}}};
  paster f;
  begin(&f);
  copy(&f, SPARE, THREAD);
  store_spare_at_sp(&f);
  set(&f, ARGUMENT_0, bits_of(weir_own_stack(main_thread)));
  const size_t map = paste(&f, yield);
  f.maps[map].live = live;
  f.site_words[map] = 600;
  call_c(&f, add_up);
  load_spare_from_sp(&f);
  copy(&f, DATA, SPARE);
  copy(&f, SPARE, RESULT);
  store_spare_at_sp(&f);
  call_c(&f, expect_own_thread);
  load_spare_from_sp(&f);
  add(&f, RESULT, SPARE);
  leave(&f);
  weir_loaded_code* code = finish(&f, "switches");

  fiber* mover = make_fiber();
  mover->code = code;
  CHECK(weir_stack_restart(main_thread, mover->stack, enter_code, mover));
  EXPECT(resume(main_thread, mover, 5) == 5);
  CHECK(weir_collect(heap));
  uint64_t seen = 0;
  CHECK(weir_walk(main_thread, mover->stack, add_site_and_cell, &seen));
  EXPECT(seen == 630);

  pthread_t other;
  weir_park(main_thread);
  EXPECT(pthread_create(&other, NULL, finish_elsewhere, mover) == 0);
  EXPECT(pthread_join(other, NULL) == 0);
  weir_unpark(main_thread);
  EXPECT(mover->result == 42 + 30);
  weir_stack_free(mover->stack);
  weir_loaded_code_free(code);
}

int main(void) {
  const char* const collectors[] = {"throughput", "low-pause"};
  for (int i = 0; i < 2; i++) {
    open_heap(collectors[i], 0);
    test_two_fibers_keep_their_frames_and_traced_slots();
    test_a_generator_ends_and_restarts();
    test_a_suspended_stack_dies_with_its_object();
    test_code_switches_and_resumes_on_another_thread();
    has_own_thunks = true;
    test_code_switches_and_resumes_on_another_thread();
    has_own_thunks = false;
    close_heap();

    open_heap(collectors[i], WEIR_HEAP_CONSERVATIVE_STACKS);
    test_a_suspended_fiber_keeps_its_plain_locals();
    test_a_generator_ends_and_restarts();
    close_heap();
  }
  return 0;
}
