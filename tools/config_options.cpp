#include "tools/config_options.h"

#include "weir/detail/message.h"

namespace weir::tools {

void ConfigOptions::add_to(Command& command) {
  command.option("--config", "Weir's JSON, or a JVM's printed configuration; - is stdin", "FILE",
                 [this](const std::string& path) { file = path; });
  add_presets_to(command);
}

void ConfigOptions::add_presets_to(Command& command) {
  command.option("--barrier", "The barrier preset", "card|card-cond|g1|g1-lean",
                 [this](const std::string& name) { barrier = parse_barrier(name); });
  command.option("--refs", "The reference encoding", "raw|compressed|tagged|nanbox",
                 [this](const std::string& name) { refs = parse_ref_encoding(name); });
}

RefCodec ConfigOptions::codec() const {
  if (refs == RefEncoding::kCompressed) return RefCodec::compressed();
  if (refs == RefEncoding::kTagged) return RefCodec::tagged();
  if (refs == RefEncoding::kNanBox) return RefCodec::nanbox();
  return RefCodec::raw();
}

VmConfig ConfigOptions::load() const {
  if (file) {
    if (barrier || refs) {
      detail::refuse(barrier ? "--barrier" : "--refs",
                     " cannot be used with --config, which sets it");
    }
    if (file->empty()) detail::refuse("--config: the file name is empty");
    return VmConfig::load(*file == "-" ? "/dev/stdin" : *file);
  }
  VmSpec spec{.barrier = barrier.value_or(Barrier::kCard), .refs = codec()};
  Entries& e = spec.entries;
  Address next(0x7f00'0000'1000);
  for (Entry* entry : {&e.satb_queue_full, &e.card_queue_full, &e.object_size, &e.is_fresh, &e.fail,
                       &e.allocate_instance, &e.allocate_array, &e.clone, &e.safepoint}) {
    entry->address = next += 0x100;
  }
  spec.frame_link_offset = 64;
  return VmConfig(spec);
}

}  // namespace weir::tools
