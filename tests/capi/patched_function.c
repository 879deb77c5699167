/* Loads a function into a code space, patches it, and lets the collector unload it. docs/c-code.md
 * quotes this. */
#include <stdio.h>
#include <stdlib.h>

#include "weir/weir.h"

static void check(weir_status status) {
  if (status == WEIR_OK) return;
  fprintf(stderr, "%s\n", weir_last_error());
  exit(1);
}

int main(void) {
  weir_heap* heap;
  weir_thread* thread;
  check(weir_heap_new(NULL, &heap));
  check(weir_attach(heap, NULL, &thread));

  weir_code_space* space;
  check(weir_code_space_new(heap, 1 << 20, &space));
  const weir_config* config = weir_code_space_config(space);

  /* uint64_t answer(void) { return 41; }, whose result is in register 0 on both ISAs */
  const weir_frame frame = {16, 0, 0};
  weir_fragment* parts[3];
  check(weir_fragment_prologue(config, frame, &parts[0]));
  check(weir_fragment_immediate_site(config, 0, 41, &parts[1]));
  check(weir_fragment_epilogue(config, frame, &parts[2]));

  /* The hot parts, and then the cold ones. */
  uint8_t buffer[256];
  weir_placement at[3];
  uint32_t size = 0;
  for (int part = WEIR_HOT; part <= WEIR_COLD; part++) {
    for (int i = 0; i < 3; i++) {
      at[i].fragment = parts[i];
      at[i].offsets[part] = size;
      size += (uint32_t)parts[i]->size_bytes[part];
    }
  }
  for (int i = 0; i < 3; i++)
    check(weir_fragment_place(parts[i], buffer + at[i].offsets[0], buffer + at[i].offsets[1]));

  const weir_code_range range = {"answer", 0, size, frame};
  weir_code code = WEIR_CODE_INIT;
  code.start = buffer;
  code.size_bytes = size;
  code.fingerprint = weir_config_fingerprint(config);
  code.ranges = &range;
  code.range_count = 1;
  code.placements = at;
  code.placement_count = 3;

  weir_ref object;
  weir_loaded_code* loaded;
  uint64_t result;
  check(weir_load_code_object(thread, space, &code, NULL, &object));
  check(weir_code_of(thread, object, &loaded));
  check(weir_patch_immediate(loaded, at[1].offsets[WEIR_HOT], 42));
  check(weir_call(thread, weir_loaded_code_start(loaded), NULL, 0, &result));
  check(weir_collect(heap)); /* no root has the object, so this unloads the code */

  const bool is_right = result == 42 && weir_code_space_used_bytes(space) == 0;
  for (int i = 0; i < 3; i++) weir_fragment_free(parts[i]);
  weir_code_space_free(space);
  weir_detach(thread);
  weir_heap_free(heap);
  return is_right ? 0 : 1;
}
