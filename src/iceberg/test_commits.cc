#include "iceberg/test_commits.h"

#include <algorithm>

namespace tarn::iceberg {

Json Quoted(std::string_view text) {
  std::string json(text);
  std::ranges::replace(json, '\'', '"');
  return ParseJson(json);
}

TableMetadata TestTable(int format_version) {
  TableDefinition definition = ParseTableDefinition(Quoted(R"({'schema': {'fields': [
    {'id': 1, 'name': 'id', 'required': true, 'type': 'long'},
    {'id': 2, 'name': 'at', 'required': false, 'type': 'timestamp'},
    {'id': 3, 'name': 'name', 'required': false, 'type': 'string'},
    {'id': 4, 'name': 'tags', 'required': false, 'type':
      {'type': 'list', 'element-id': 5, 'element': 'string', 'element-required': true}}]}})"));
  definition.properties["format-version"] = std::to_string(format_version);
  return NewTable(definition, kTestOffer, kTestNowMs);
}

TableCommit TestCommit(std::string_view updates, std::string_view requirements) {
  return ParseTableCommit(
      Quoted(fmt::format("{{'requirements': [{}], 'updates': [{}]}}", requirements, updates)));
}

TableMetadata After(const TableMetadata& base, std::string_view updates, int64_t now_ms) {
  const std::string text =
      ToJsonText(ApplyCommit(base, "old.json", TestCommit(updates), now_ms).value());
  TableMetadata loaded = ParseTableMetadata(text);
  CheckLoadable(loaded);
  EXPECT_EQ(ToJsonText(loaded), text);
  return loaded;
}

std::string AddSnapshot(int64_t id, std::string_view changes) {
  Json snapshot = Quoted("{'manifest-list': 'm.avro', 'summary': {'operation': 'append'}}");
  snapshot["snapshot-id"] = snapshot["sequence-number"] = id;
  snapshot["timestamp-ms"] = kTestNowMs + id;
  if (id > 1) snapshot["parent-snapshot-id"] = id - 1;
  snapshot.update(Quoted(fmt::format("{{{}}}", changes)));
  return fmt::format("{{'action': 'add-snapshot', 'snapshot': {}}}", ToText(snapshot));
}

std::string SetRef(std::string_view name, int64_t id, std::string_view type) {
  return fmt::format(
      "{{'action': 'set-snapshot-ref', 'ref-name': '{}', 'snapshot-id': {}, 'type': '{}'}}", name,
      id, type);
}

TableMetadata WithSnapshots(TableMetadata table, int count) {
  for (int id = 1; id <= count; ++id) {
    table = After(table, AddSnapshot(id, "'schema-id': 0") + "," + SetRef("main", id));
  }
  return table;
}

}  // namespace tarn::iceberg
