// CBOR, since a path need not be UTF-8.
#include "base/json.h"
#include "engine/pack_job.h"

namespace tarn::engine {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PackSource, path, size, mapping, lineage)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PackJob, model, mappings, lineage, sources, file_bytes,
                                   group_bytes, threads)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PackedFile, path, unbounded_leaves)

namespace {

std::string ToCbor(const Json& json) {
  std::string bytes;
  Json::to_cbor(json, bytes);
  return bytes;
}

}  // namespace

std::string Encode(const PackJob& job) { return ToCbor(job); }
PackJob DecodePackJob(std::string_view bytes) { return Json::from_cbor(bytes); }

std::string Encode(const std::vector<PackedFile>& files) { return ToCbor(files); }
std::vector<PackedFile> DecodePackedFiles(std::string_view bytes) { return Json::from_cbor(bytes); }

}  // namespace tarn::engine
