#include "iceberg/view_commit.h"

#include <gtest/gtest.h>

#include "iceberg/test_commits.h"

namespace tarn::iceberg {
namespace {

using enum ErrorCode;

std::string Version(std::string_view sql, std::string_view dialect = "spark", int schema_id = 0) {
  return fmt::format(R"({{'version-id': 9, 'timestamp-ms': 7, 'schema-id': {}, 'summary': {{}},
      'default-namespace': ['n'], 'x': 1,
      'representations': [{{'type': 'sql', 'sql': '{}', 'dialect': '{}', 'x': 2}}]}})",
                     schema_id, sql, dialect);
}

std::string Replace(const std::string& version) {
  return "{'action': 'add-view-version', 'view-version': " + version +
         "}, {'action': 'set-current-view-version', 'view-version-id': -1}";
}

ViewMetadata TestView() {
  const Json request =
      Quoted(R"({'properties': {'version.history.num-entries': '2'}, 'schema': {'schema-id': 4,
      'fields': [{'id': 0, 'name': 'a', 'required': true, 'type': 'int'}]}, 'view-version': )" +
             Version("one", "spark", 4) + "}");
  return NewView(ParseViewDefinition(request), kTestOffer, 100);
}

std::optional<ViewMetadata> Apply(const ViewMetadata& view, const std::string& updates,
                                  const std::string& uuid = kTestOffer.uuid) {
  const Json request = Quoted("{'requirements': [{'type': 'assert-view-uuid', 'uuid': '" + uuid +
                              "'}], 'updates': [" + updates + "]}");
  return ApplyCommit(view, ParseViewCommit(request), 200);
}

TEST(NewView, KeepsEveryMember) {
  const std::string text = ToJsonText(TestView());
  EXPECT_EQ(ParseJson(text), Quoted(R"({
    'view-uuid': '9c12d441-03fe-4693-9a96-a0705ddf69c1', 'format-version': 1, 'location': 's3://b/t',
    'properties': {'version.history.num-entries': '2'}, 'current-version-id': 1,
    'schemas': [{'type': 'struct', 'schema-id': 0,
                 'fields': [{'id': 0, 'name': 'a', 'required': true, 'type': 'int'}]}],
    'versions': [{'version-id': 1, 'timestamp-ms': 7, 'schema-id': 0, 'summary': {},
                  'default-namespace': ['n'], 'x': 1,
                  'representations': [{'type': 'sql', 'sql': 'one', 'dialect': 'spark', 'x': 2}]}],
    'version-log': [{'timestamp-ms': 7, 'version-id': 1}]})"));
  ViewMetadata loaded = ParseViewMetadata(text);
  EXPECT_EQ(ToJsonText(loaded), text);
  CheckLoadable(loaded);
  loaded.current_version_id = 2;
  EXPECT_THAT([&] { CheckLoadable(loaded); }, Fails(kInvalidArgument, "which no version has"));
}

TEST(ViewCommit, ReusesAndExpiresVersions) {
  ViewMetadata view = TestView();
  EXPECT_FALSE(Apply(view, Replace(Version("one"))).has_value());
  view = *Apply(*Apply(view, Replace(Version("two"))), Replace(Version("one")));
  EXPECT_EQ(view.current_version_id, 1);
  EXPECT_EQ(view.version_log.back().timestamp_ms, 200);
  view = *Apply(view,
                "{'action': 'add-schema', 'schema': {'fields': [{'id': 1, 'name': 'b', 'required': "
                "true, 'type': 'int'}]}}," +
                    Replace(Version("three", "SPARK", -1)));
  const Json json = ParseJson(ToJsonText(view));
  EXPECT_EQ(json["versions"].size(), 2);
  EXPECT_EQ(json["versions"][1]["schema-id"], 1);
  EXPECT_EQ(json["version-log"], Quoted("[{'timestamp-ms': 7, 'version-id': 3}]"));
}

TEST(ViewCommit, DropsADialectOnlyIfAllowed) {
  const std::string trino = Replace(Version("one", "trino"));
  EXPECT_THAT([&] { Apply(TestView(), trino); }, Fails(kInvalidArgument, "loss of view dialects"));
  const std::string allow =
      ",{'action': 'set-properties', 'updates': {'replace.drop-dialect.allowed': 'true'}}";
  EXPECT_EQ(Apply(TestView(), trino + allow)->current_version_id, 2);
}

TEST(ViewCommit, NamesWhatItRefuses) {
  const struct {
    std::string updates, want;
  } cases[] = {
      {"{'action': 'add-snapshot'}", "not an update that a view takes"},
      {"{'action': 'upgrade-format-version', 'format-version': 2}", "Unsupported format version"},
      {"{'action': 'assign-uuid', 'uuid': '00000000-0000-0000-0000-000000000001'}", "reassign"},
      {"{'action': 'set-current-view-version', 'view-version-id': 2}", "unknown version: 2"},
      {"{'action': 'set-properties', 'updates': {'version.history.num-entries': '0'}}", "positive"},
      {Replace(Version("two", "spark", 1)), "unknown schema: 1"},
      {Replace(Version("two", "spark'}, {'type': 'sql', 'sql': '', 'dialect': 'Spark")),
       "multiple queries for dialect spark"},
  };
  for (const auto& c : cases) {
    EXPECT_THAT([&] { Apply(TestView(), c.updates); }, Fails(kInvalidArgument, c.want));
  }
  EXPECT_THAT([] { Apply(TestView(), "", "other"); }, Fails(kConflict, "view UUID does not match"));
}

}  // namespace
}  // namespace tarn::iceberg
