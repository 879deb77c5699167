/* Emitted frames from C: walked, left by a landing or by longjmp, and deoptimised. docs/c-code.md
 * quotes this. */
#include <setjmp.h>

#include "tests/capi/c_paster.h"

typedef uint64_t (*callback)(weir_thread*, weir_ref, uint64_t);

/* inner overwrites the registers of outer, which calls it:
 *
 *   inner: data = 5; local = 6; return callee() + data + local                      site word 2
 *   outer: try { data += inner() } catch (word) { data += word + 1000 }; add_up()   site word 1 */
static weir_loaded_code *outer, *inner;

static void load_functions(callback callee) {
  paster f;
  begin(&f);
  set(&f, DATA, 5);
  set(&f, SPARE, 6);
  store_spare_at_sp(&f);
  f.site_words[call_c(&f, callee)] = 2;
  add(&f, RESULT, DATA);
  load_spare_from_sp(&f);
  add(&f, RESULT, SPARE);
  leave(&f);
  inner = finish(&f, "inner");

  begin(&f);
  const size_t map = call_pasted(&f, inner);
  add(&f, DATA, RESULT);
  call_c(&f, add_up);
  leave(&f);
  f.site_words[map] = 1;
  f.landing_offsets[map] = f.size;
  add(&f, DATA, RESULT);
  set(&f, SPARE, 1000);
  add(&f, DATA, SPARE);
  call_c(&f, add_up);
  leave(&f);
  outer = finish(&f, "outer");
}

static void unload_functions(void) {
  weir_loaded_code_free(outer);
  weir_loaded_code_free(inner);
}

/* Runs outer with a cell of 100 and the data 20. */
static uint64_t run_with(callback callee) {
  load_functions(callee);
  const uint64_t result = run(main_thread, outer, 100, 20);
  unload_functions();
  return result;
}

static uint64_t get(const weir_stack_frame* frame, uint32_t kind) {
  uint64_t word;
  CHECK(weir_frame_get(frame, kind, 0, &word));
  return word;
}

/* ---- The walk */

static bool print_frame(void* context, const weir_stack_frame* frame) {
  char* end = strchr(context, 0);
  sprintf(end, "%.*s:%d ", (int)frame->name_bytes, frame->name, (int)frame->site_word);
  return true;
}

static bool change_frame(void* context, const weir_stack_frame* frame) {
  const bool is_outer = frame->site_word == 1;
  EXPECT(frame->code == weir_loaded_code_start(is_outer ? outer : inner));
  EXPECT(bits_of(frame->pc) - bits_of(frame->code) < 256);
  EXPECT(frame->is_entered_from_c == is_outer && frame->has_landing_pad == is_outer);
  EXPECT(frame->ref_count == 1 && frame->value_count == 0 && frame->data_count == 1);
  EXPECT(get(frame, WEIR_LIVE_DATA) == (is_outer ? 20 : 5));
  weir_ref cell = make_cell(context, 7000); /* collects */
  EXPECT(number_of(ref_of(get(frame, WEIR_LIVE_REF))) == 100);
  if (is_outer) {
    CHECK(weir_frame_set(frame, WEIR_LIVE_REF, 0, bits_of(cell)));
    CHECK(weir_frame_set(frame, WEIR_LIVE_DATA, 0, 300));
    return true;
  }
  uint64_t local;
  CHECK(weir_frame_read(frame, (weir_location){WEIR_ON_STACK, 0}, &local));
  EXPECT(local == 6 && *(uint64_t*)frame->sp == 6);
  CHECK(weir_frame_write(frame, (weir_location){WEIR_ON_STACK, 0}, 40));
  CHECK(weir_frame_write(frame, (weir_location){DATA}, 1));
  return true;
}

static uint64_t inspect(weir_thread* thread, weir_ref kept, uint64_t data) {
  EXPECT(number_of(kept) == 100 && data == 5);
  char trace[64] = "";
  CHECK(weir_walk(thread, NULL, print_frame, trace));
  EXPECT(strcmp(trace, "inner:2 outer:1 ") == 0);
  CHECK(weir_walk(thread, NULL, change_frame, thread));
  CHECK(weir_collect(heap));
  return 0;
}

/* ---- Landing */

static uint64_t raise_to_nearest(weir_thread* thread, weir_ref kept, uint64_t data) {
  const uint64_t word = number_of(kept) + data;
  CHECK(weir_collect(heap));
  CHECK(weir_land_at_nearest_pad(thread, word));
  return 0;
}

static bool land_if_possible(void* context, const weir_stack_frame* frame) {
  if (frame->has_landing_pad) CHECK(weir_land(frame, *(uint64_t*)context));
  return true;
}

/* The second time, it lies above a weir_call that has no pad. */
static uint64_t raise_across_c(weir_thread* thread, weir_ref kept, uint64_t data) {
  if (number_of(kept) == 100) return run(thread, inner, 0, 0);
  CHECK(weir_land_at_nearest_pad(thread, 0));
  weir_forbid_collection(thread);
  CHECK(weir_walk(thread, NULL, land_if_possible, &data));
  return 0;
}

static void test_a_landing_sets_its_flag(void) {
  const weir_live flag = {WEIR_LIVE_LANDING_FLAG, {DATA}};
  paster f;
  begin(&f);
  const size_t map = call_c(&f, raise_to_nearest);
  f.maps[map].live = &flag;
  f.maps[map].live_count = 1;
  f.landing_offsets[map] = f.size;
  add(&f, RESULT, DATA);
  leave(&f);
  weir_loaded_code* code = finish(&f, "flags");
  EXPECT(run(main_thread, code, 70, 0) == 71);
  weir_loaded_code_free(code);
}

/* ---- longjmp */

static jmp_buf handler;

static uint64_t jump_out(weir_thread* thread, weir_ref kept, uint64_t data) {
  EXPECT(number_of(kept) == 3 && data == 5);
  weir_forbid_collection(thread);
  longjmp(handler, 1);
}

static uint64_t protected_call(weir_thread* thread, weir_ref kept, uint64_t data) {
  if (number_of(kept) == 3) return jump_out(thread, kept, data);
  weir_unwind_mark mark;
  weir_set_unwind_mark(thread, &mark);
  if (setjmp(handler) == 0) return run(thread, outer, 3, 0);
  CHECK(weir_unwind(&mark));
  CHECK(weir_collect(heap));

  char trace[64] = "";
  CHECK(weir_walk(thread, NULL, print_frame, trace));
  EXPECT(strcmp(trace, "inner:2 outer:1 ") == 0);
  return 400;
}

/* ---- Deoptimisation */

static weir_call_result interpret(void* context, weir_thread* thread, const weir_stack_frame* frame,
                                  weir_call_result result, bool is_landing) {
  EXPECT(frame->is_redirected && is_landing == *(bool*)context);
  make_cell(thread, 0); /* collects */
  const uint64_t kept = number_of(ref_of(get(frame, WEIR_LIVE_REF)));
  return (weir_call_result){.word = result.word + kept + get(frame, WEIR_LIVE_DATA)};
}

static uint64_t invalidate_inner(weir_thread* thread, weir_ref kept, uint64_t data) {
  static bool is_landing = false;
  const uint64_t word = number_of(kept) * data;
  uint64_t count;
  CHECK(weir_deoptimize(heap, weir_loaded_code_start(inner), interpret, &is_landing, &count));
  weir_loaded_code_free(inner);
  inner = NULL;
  EXPECT(count == 1);
  make_cell(thread, 0);
  return word;
}

static bool redirect_outer(void* context, const weir_stack_frame* frame) {
  if (frame->site_word == 1) CHECK(weir_redirect(frame, interpret, context));
  return true;
}

static uint64_t redirect_and_raise(weir_thread* thread, weir_ref kept, uint64_t data) {
  static bool is_landing = true;
  CHECK(weir_walk(thread, NULL, redirect_outer, &is_landing));
  return raise_to_nearest(thread, kept, data);
}

static weir_call_result twice(void* context, weir_thread* thread, const weir_stack_frame* frame,
                              weir_call_result result, bool is_landing) {
  EXPECT(context == NULL && frame->is_redirected && !is_landing);
  make_cell(thread, 0); /* collects */
  return (weir_call_result){.number = 2 * result.number};
}

static double invalidate_and_give_a_double(void) {
  CHECK(weir_deoptimize(heap, weir_loaded_code_start(inner), twice, NULL, NULL));
  return 10.5;
}

static uint64_t to_word(double number) { return (uint64_t)number; }

/* inner: return invalidate_and_give_a_double()       outer: return to_word(inner()) */
static void test_a_handler_gets_and_gives_a_double(void) {
  paster f;
  begin(&f);
  call_c(&f, (callback)(weir_function)invalidate_and_give_a_double);
  leave(&f);
  inner = finish(&f, "inner");

  begin(&f);
  call_pasted(&f, inner);
  call_c(&f, (callback)(weir_function)to_word);
  leave(&f);
  outer = finish(&f, "outer");
  EXPECT(run(main_thread, outer, 0, 0) == 21);
  unload_functions();
}

int main(void) {
  const char* const collectors[] = {"throughput", "low-pause"};
  for (int i = 0; i < 2; i++) {
    open_heap(collectors[i], 0);
    EXPECT(run_with(add_up) == 120 + 105 + 11);
    EXPECT(run_with(inspect) == 7000 + 300 + 40 + 1);
    EXPECT(run_with(raise_to_nearest) == 120 + 105 + 1000);
    EXPECT(run_with(raise_across_c) == 120 + 5 + 1000);
    test_a_landing_sets_its_flag();
    EXPECT(run_with(protected_call) == 120 + 400 + 11);
    EXPECT(run_with(invalidate_inner) == 120 + 500 + 105);
    EXPECT(run_with(redirect_and_raise) == 105 + 120);
    test_a_handler_gets_and_gives_a_double();
    CHECK(weir_collect(heap)); /* which a weir_forbid_collection that was left open would refuse */
    close_heap();
  }
  return 0;
}
