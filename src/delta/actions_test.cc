#include "delta/actions.h"

#include "delta/test_tables.h"

namespace tarn::delta {
namespace {

ActionBatch Parse(std::string_view lines, Wanted wanted = Wanted::kLiveFiles) {
  ActionBatch batch("s3://b/t");
  ParseActions(Quoted(lines), wanted, batch);
  return batch;
}

TEST(ResolvePath, DecodesThePathOnceAndTheRootNever) {
  const std::pair<const char*, const char*> cases[] = {
      {"p=a%253Ab/c+d%20e", "s3://b/t%20/p=a%3Ab/c+d e"},
      {"p=10:00/f", "s3://b/t%20/p=10:00/f"},
      {"100%/f", "s3://b/t%20/100%/f"},
      {"./x//y/../f", "s3://b/t%20/x/f"},
      {"../other/f", "s3://b/other/f"},
      {"%2E%2E/other/f", "s3://b/other/f"},
      {".hidden", "s3://b/t%20/.hidden"},
      {"/u/f", "s3://b/u/f"},
      {"s3a://c/u/%C3%A9", "s3://c/u/é"},
      {"file:/u/f", "file:///u/f"},
      {"file:///u/f", "file:///u/f"},
      {"dbfs:/u/f", "dbfs:/u/f"}};
  for (const auto& [path, want] : cases) EXPECT_EQ(ResolvePath("s3://b/t%20", path), want);
  EXPECT_FAILS(kCorrupt, "NUL", ResolvePath("s3://b/t", "a%00b"));
}

TEST(ParseActions, ReadsAnAdd) {
  const ActionBatch batch = Parse(
      "{'add':{'path':'a%20b','partitionValues':{'p':'1','q':null},'size':9,'dataChange':false,"
      "'stats':'{\\'numRecords\\':2}','baseRowId':7,'tags':null,'new':[1],'deletionVector':{"
      "'storageType':'u','pathOrInlineDv':'x','offset':1,'sizeInBytes':34,'cardinality':2}}}");
  const FileAction& add = batch.adds.at(0);
  EXPECT_EQ(add.url, "s3://b/t/a b");
  EXPECT_EQ(add.key, Fingerprint::Of(add.url));
  EXPECT_EQ(std::tuple(add.size, add.data_change, add.base_row_id), std::tuple(9, false, 7));
  EXPECT_EQ(add.stats, R"({"numRecords":2})");
  ASSERT_EQ(add.partition_values.size(), 2);
  EXPECT_EQ(add.partition_values[0].text, "1");
  EXPECT_EQ(add.partition_values[1].column, "q");
  EXPECT_EQ(add.partition_values[1].text, "");
  const DeletionVector& vector = add.deletion_vector.value();
  EXPECT_EQ(std::tuple(vector.storage_type, vector.path_or_inline, vector.offset,
                       vector.size_in_bytes, vector.cardinality),
            std::tuple('u', "x", 1, 34, 2));
}

TEST(ParseActions, PassesOverWhatAReaderNeedsNot) {
  const ActionBatch batch = Parse(
      "{'cdc':{'path':'c','size':1}}\n{'txn':{}}\n{'future':1}\n{'commitInfo':[]}\n{}\n"
      "{'add':null,'remove':{'path':'r'}}");
  EXPECT_TRUE(batch.adds.empty());
  EXPECT_EQ(batch.removes.at(0).url, "s3://b/t/r");
  EXPECT_TRUE(batch.removes[0].data_change);
}

TEST(ParseActions, CanLeaveFilesOut) {
  const ActionBatch batch = Parse(
      "{'add':{'path':'a'}}\n{ 'remove': {'path':'b'}}\n{'protocol': {'a': 1}}\n"
      "{'sidecar':{'path':'s3://old/_delta_log/_sidecars/s%201','sizeInBytes':5}}",
      Wanted::kAllButFiles);
  EXPECT_TRUE(batch.adds.empty() && batch.removes.empty());
  EXPECT_EQ(batch.table_actions.protocol, R"({"a":1})");
  EXPECT_EQ(batch.sidecars.at(0).url, "s3://b/t/_delta_log/_sidecars/s 1");
}

TEST(ParseActions, TakesLinesAsEditorsSaveThem) {
  const std::string line = "{'remove':{'path':'r'}}";
  for (const std::string& text :
       {line + "\n" + line, line + "\r\n" + line + "\r\n", "\xEF\xBB\xBF" + line + "\n" + line,
        "\n \t" + line + " \n\r\n\n" + line + "\n\n"}) {
    EXPECT_EQ(Parse(text).removes.size(), 2) << text;
  }
}

TEST(ParseActions, NamesWhatIsWrong) {
  const std::pair<std::string_view, const char*> cases[] = {
      {"{'add':{'path':'a','si", "not a JSON object"},
      {"{'txn':{}}{'txn':{}}", "not a JSON object"},
      {"{'txn':{}}\r{'txn':{}}", "ends in CR"},
      {"{'txn':{'version':1e}}", "parsing a number"},
      {"[]", "not a JSON object"},
      {{"\xFF\xFE{\0}\0", 6}, "not UTF-8"},
      {"{'remove':{'path':'\xE9'}}", "not UTF-8"},
      {"{'add':3}", "'add' has the wrong type"},
      {"{'add':{'size':1}}", "lacks its 'path'"},
      {"{'remove':{'path':''}}", "has no path"},
      {"{'add':{'path':'a'}}", "lacks its 'size'"},
      {"{'add':{'path':'a','size':'1'}}", "'size' has the wrong type"},
      {"{'add':{'path':'a','size':1,'partitionValues':{'p':1}}}", "column p is not a string"},
      {"{'remove':{'path':'a','deletionVector':{}}}", "lacks its 'storageType'"},
      {"{'remove':{'path':'s3:///a'}}", "names no bucket"},
      {"{'remove':{'path':'file://host/a'}}", "on another host"}};
  for (const auto& [line, words] : cases) EXPECT_FAILS(kCorrupt, words, Parse(line)) << line;
}

TEST(ParseActions, FindsAVacuumsRetention) {
  const auto retention = [](std::string_view operation, std::string_view parameters) {
    return Parse(fmt::format("{{'commitInfo':{{'operation':'{}','operationParameters':{}}}}}",
                             operation, parameters))
        .commit_info.vacuum_retention_ms;
  };
  const char* both = "{'defaultRetentionMillis':7,'specifiedRetentionMillis':'2'}";
  EXPECT_EQ(retention("VACUUM START", both), 2);
  EXPECT_EQ(retention("VACUUM START", "{'defaultRetentionMillis':7}"), 7);
  EXPECT_EQ(retention("VACUUM START", "null"), 0);
  EXPECT_EQ(retention("VACUUM END", both), std::nullopt);
}

TEST(VectorId, FollowsTheProtocolsUniqueId) {
  const auto id = [](DeletionVector vector) {
    return FileAction{.deletion_vector = vector}.VectorId();
  };
  EXPECT_EQ(FileAction().VectorId(), 0);
  EXPECT_EQ(id({'u', "a", 1, 5, 6}), id({'u', "a", 1}));
  for (const DeletionVector other :
       {DeletionVector{'p', "a", 1}, {'u', "b", 1}, {'u', "a", 2}, {'u', "a"}}) {
    EXPECT_NE(id(other), id({'u', "a", 1}));
  }
}

}  // namespace
}  // namespace tarn::delta
