/* The constants that emitted code folds. */
#ifndef WEIR_C_CONFIG_H_
#define WEIR_C_CONFIG_H_

#include "weir/c/base.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Reads Weir's JSON, or a JVM's printed configuration. */
weir_status weir_config_parse(const char* text, size_t size_bytes, weir_config** config);
void weir_config_free(weir_config* config);
/* Valid for as long as the config. */
const char* weir_config_json(const weir_config* config);
/* The number or address under a key of that JSON, such as "card_shift"; a dot steps into an object.
 * A negative offset comes in two's complement. */
weir_status weir_config_get(const weir_config* config, const char* key, uint64_t* value);
uint64_t weir_config_fingerprint(const weir_config* config);

#ifdef __cplusplus
}
#endif

#endif /* WEIR_C_CONFIG_H_ */
