/* Weir's C API, for JITs in other languages or with their own assembler. Link libweir.so.
 * Include this header; those in weir/c/ are its parts, and what is in which may change.
 *
 * Each function does what the C++ function of the same name does, under the same rules: one that
 * takes a weir_thread needs the caller to be that thread, and not parked, and only those that say
 * so may collect.
 *
 * No exception leaves the library. A function that gives no status cannot fail, unless its comment
 * says how; misuse that it notices aborts the process with a message. A type or object of another
 * heap is WEIR_INVALID. No function acts on pthread_cancel, though code that weir_call runs may.
 *
 * A struct whose first member is `struct_size` may gain members in a later release. Start from its
 * _INIT macro; a member that is zero has its default. */
#ifndef WEIR_WEIR_H_
#define WEIR_WEIR_H_

#include "weir/c/base.h"
#include "weir/c/code.h"
#include "weir/c/code_space.h"
#include "weir/c/config.h"
#include "weir/c/dump.h"
#include "weir/c/fragments.h"
#include "weir/c/frames.h"
#include "weir/c/handles.h"
#include "weir/c/heap.h"
#include "weir/c/layouts.h"
#include "weir/c/listener.h"
#include "weir/c/objects.h"
#include "weir/c/recipes.h"
#include "weir/c/roots.h"
#include "weir/c/slots.h"
#include "weir/c/stacks.h"
#include "weir/c/threads.h"
#include "weir/c/types.h"
#include "weir/c/weak.h"

#endif /* WEIR_WEIR_H_ */
