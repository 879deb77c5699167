#include <cxxabi.h>

#include <array>
#include <cstdio>
#include <cstdlib>

#include "capi/bridge.h"

namespace weir::capi {
namespace {

// Of a fixed size, so that running out of memory can be reported too.
thread_local std::array<char, 1024> last_error;

}  // namespace

weir_status report(weir_status status, const char* message) noexcept {
  std::snprintf(last_error.data(), last_error.size(), "%s", message);
  return status;
}

// A cancellation has no exception object, so its handler binds a reference to null.
__attribute__((no_sanitize("null"))) weir_status report_current_exception() {
  try {
    throw;
  } catch (const abi::__forced_unwind&) {
    throw;  // the thread is being cancelled, which must not be stopped
  } catch (const Error& error) {
    if (error.kind() == Error::Kind::kExhausted) return report(WEIR_EXHAUSTED, error.what());
    return report(error.kind() == Error::Kind::kSystem ? WEIR_SYSTEM : WEIR_INVALID, error.what());
  } catch (const std::bad_alloc&) {
    return report(WEIR_SYSTEM, "the system has no more memory");
  } catch (const std::exception& error) {
    return report(WEIR_EXCEPTION, error.what());
  } catch (...) {
    return report(WEIR_EXCEPTION, "a C++ exception of an unknown type");
  }
}

void abort_for_current_exception(const char* function) {
  report_current_exception();
  std::fprintf(stderr, "weir: fatal: %s: %s\n", function, last_error.data());
  std::abort();
}

}  // namespace weir::capi

const char* weir_last_error(void) { return weir::capi::last_error.data(); }
const char* weir_version(void) { return WEIR_VERSION; }
