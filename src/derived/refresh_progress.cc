#include "derived/refresh_progress.h"

#include <set>

#include "base/ids.h"
#include "base/json.h"
#include "base/url.h"
#include "storage/delete_folder.h"

namespace tarn::derived {
namespace {

// The rest of a number counts the refreshes.
constexpr int kRandomBits = 31;

Json RunsJson(const std::vector<Run>& runs) {
  Json json = Json::array();
  for (const Run& run : runs) {
    json.push_back({{"name", run.name}, {"size", run.size}, {"count", run.count}});
  }
  return json;
}

// Whoever could write the record must not be able to name another's file in it.
std::vector<Run> ParseRuns(const Json& json, std::string_view key) {
  std::vector<Run> runs;
  for (const Json& run : FindArray(json, key)) {
    runs.push_back({GetString(run, "name"), GetInt64(run, "size"), GetInt64(run, "count")});
    if (runs.back().name.find("..") != std::string::npos) {
      throw Error(ErrorCode::kCorrupt, "the record of a refresh names a file outside its folder");
    }
  }
  return runs;
}

std::string RecordUrl(std::string_view folder, int64_t number) {
  return fmt::format("{}/{}/progress.json", folder, number);
}

}  // namespace

std::vector<Run> TakeRunsToMerge(std::vector<Run>& runs, int64_t count) {
  std::vector<Run> taken;
  while (!runs.empty() && runs.back().count <= 2 * count) {
    count += runs.back().count;
    taken.insert(taken.begin(), std::move(runs.back()));
    runs.pop_back();
  }
  return taken;
}

ProgressFolder::ProgressFolder(ObjectStore& store, std::string_view table_location)
    : store_(store), url_(JoinUrl(NormalizeUrl(table_location), "_tarn_progress")) {}

int64_t ProgressFolder::NumberAfter(int64_t number) {
  return (((number >> kRandomBits) + 1) << kRandomBits) + (RandomId() >> (63 - kRandomBits));
}

std::optional<Progress> ProgressFolder::Load(int64_t number) const {
  const auto text = store_.Get(RecordUrl(url_, number));
  if (!text) return std::nullopt;
  const Json json = ParseJson(*text);
  Progress progress{.number = number,
                    .refreshed_ms = GetInt64(json, "refreshed_ms"),
                    .definition = RefreshDefinition::Parse(GetString(json, "definition")),
                    .learned = FindStringMap(json, "learned"),
                    .files = ParseRuns(json, "files"),
                    .keys = ParseRuns(json, "keys"),
                    .basis = GetString(json, "basis"),
                    .watched = FindStrings(json, "watched")};
  for (const Json& table : FindArray(json, "tables")) {
    progress.tables[GetString(table, "key")] = {
        {GetString(table, "id"), FindInt64(table, "version")},
        FindString(table, "witness").value_or("")};
  }
  for (const Json& call : FindArray(json, "watched_files")) {
    progress.watched_files.push_back({{GetString(call, "path"), FindStringMap(call, "options")},
                                      FindString(call, "reader").value_or("")});
  }
  return progress;
}

void ProgressFolder::Save(const Progress& progress) const {
  Json json = {{"refreshed_ms", progress.refreshed_ms},
               {"definition", progress.definition.ToText()},
               {"learned", progress.learned},
               {"files", RunsJson(progress.files)},
               {"keys", RunsJson(progress.keys)},
               {"basis", progress.basis},
               {"watched", progress.watched}};
  for (const auto& [key, place] : progress.tables) {
    Json table = {{"key", key}, {"id", place.bookmark.table_id}, {"witness", place.witness}};
    if (place.bookmark.version) table["version"] = *place.bookmark.version;
    json["tables"].push_back(std::move(table));
  }
  for (const auto& [call, reader_id] : progress.watched_files) {
    json["watched_files"].push_back(
        {{"path", call.path}, {"options", call.options}, {"reader", reader_id}});
  }
  store_.Put(RecordUrl(url_, progress.number), ToText(json));
}

// No later record names a folder of this age unless this one does, so it is safe however late.
void ProgressFolder::Tidy(const Progress& progress) const {
  std::set<std::string> needed{std::to_string(progress.number)};
  for (const auto* runs : {&progress.files, &progress.keys}) {
    for (const Run& run : *runs) needed.insert(run.name.substr(0, run.name.find('/')));
  }
  for (const ObjectInfo& folder : store_.List(url_, "")) {
    const int64_t age = ParseInteger(folder.name).value_or(INT64_MAX) >> kRandomBits;
    if (age > progress.number >> kRandomBits || needed.contains(folder.name)) continue;
    DeleteFolder(store_, JoinUrl(url_, folder.name));
  }
}

}  // namespace tarn::derived
