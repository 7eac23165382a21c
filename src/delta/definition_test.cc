#include "delta/definition.h"

#include "delta/test_tables.h"
#include "schema/test_values.h"

namespace tarn::delta {
namespace {

constexpr std::string_view kByName = "'configuration':{'delta.columnMapping.mode':'Name'}";

std::string Mapped(std::string_view name, std::string_view type, int id,
                   std::string_view more = "") {
  return Column(
      name, type,
      fmt::format("'delta.columnMapping.id':{0},'delta.columnMapping.physicalName':'c{0}'{1}", id,
                  more));
}

// Each field as "path type id physical name", with ! if it is required.
std::string Describe(const TableActions& actions) {
  std::string text;
  VisitFields(ParseDefinition(actions).columns, [&](const Field& field, const std::string& path) {
    text += fmt::format("{} {}{} {} {}; ", path, TypeName(field.type), field.required ? "!" : "",
                        field.id, field.physical_name);
  });
  return text;
}

Definition WithFeature(std::string_view feature) {
  return ParseDefinition(Actions("", "",
                                 fmt::format("{{'minReaderVersion':3,'readerFeatures':['{}'],"
                                             "'writerFeatures':['unheardOf']}}",
                                             feature)));
}

TEST(DeltaProtocol, KnowsEveryReaderFeatureThatFilesAloneCanServe) {
  for (const char* feature :
       {"columnMapping", "deletionVectors", "timestampNtz", "v2Checkpoint", "vacuumProtocolCheck",
        "variantType", "variantShredding", "typeWidening", "typeWidening-preview"}) {
    EXPECT_EQ(WithFeature(feature).table_id, "t");
  }
  EXPECT_FAILS(kUnsupported, "only its catalog", WithFeature("catalogManaged"));
  EXPECT_FAILS(kUnsupported, "DROP FEATURE 'unheardOf'", WithFeature("unheardOf"));
  EXPECT_FAILS(kUnsupported, "version 4",
               ParseDefinition(Actions("", "", "{'minReaderVersion':4}")));
}

TEST(DeltaProtocol, DecidesWhetherTheMappingPropertyCounts) {
  const auto name = [](std::string_view protocol) {
    return ParseDefinition(Actions(Mapped("a", "long", 5), kByName, protocol))
        .columns.fields.at(0)
        .physical_name;
  };
  EXPECT_EQ(name("{'minReaderVersion':1}"), "a");
  EXPECT_EQ(name("{'minReaderVersion':2}"), "c5");
  EXPECT_EQ(name("{'minReaderVersion':3,'readerFeatures':[]}"), "a");
  EXPECT_EQ(name("{'minReaderVersion':3,'readerFeatures':['columnMapping']}"), "c5");
}

TEST(DeltaSchema, GivesEachPrimitiveItsIcebergType) {
  const std::pair<const char*, const char*> cases[] = {
      {"byte", "int"},
      {"short", "int"},
      {"integer", "int"},
      {"timestamp", "timestamptz"},
      {"timestamp_ntz", "timestamp"},
      {"decimal", "decimal(10, 0)"},
      {"decimal(38,18)", "decimal(38, 18)"},
      {"varchar(5)", "string"},
      {"void", "unknown"},
      {"variant", "variant"},
      {"{'type':'udt','sqlType':'double'}", "double"}};
  for (const auto& [delta, iceberg] : cases) {
    EXPECT_EQ(Describe(Actions(Column("a", delta))), fmt::format("a {} 0 a; ", iceberg));
  }
  for (const char* type : {"interval day", "decimal(39,0)", "uuid"}) {
    EXPECT_FAILS(kUnsupported, fmt::format("column s.a has type {}", type),
                 Describe(Actions(Column("s", Struct(Column("a", type))))));
  }
}

TEST(DeltaSchema, TakesIdsWhereDeltaGivesThem) {
  const char* lists =
      "{'type':'map','keyType':'string','valueContainsNull':false,"
      "'valueType':{'type':'array','elementType':'long','containsNull':true}}";
  const char* ids = ",'delta.columnMapping.nested.ids':{'c2.key':7,'c2.value.element':9}";
  EXPECT_EQ(Describe(Actions(Mapped("s", Struct(Mapped("m", lists, 2, ids)), 1), kByName)),
            "s struct 1 c1; s.m map 2 c2; s.m.key string! 7 key; s.m.value list! 0 value; "
            "s.m.value.element long 9 element; ");
}

TEST(DeltaSchema, KeepsCommentsAndNotesCollations) {
  const Definition definition = ParseDefinition(Actions(Column(
      "s", Struct(Column("a", "string", "'__COLLATIONS':{'a':'ICU.de'}")), "'comment':'c'")));
  EXPECT_EQ(definition.columns.fields.at(0).doc, "c");
  EXPECT_EQ(definition.collated_columns, std::vector<std::string>{"s.a"});
}

TEST(DeltaSchema, BoundsItsDepth) {
  std::string column = Column("a", "long");
  for (int depth = 0; depth < kMaxTypeDepth; ++depth) column = Column("a", Struct(column));
  EXPECT_EQ(ParseDefinition(Actions(column)).columns.fields.size(), 1);
  EXPECT_FAILS(kLimitExceeded, "levels deep", Describe(Actions(Column("a", Struct(column)))));
}

TEST(DeltaDefinition, NamesWhatIsDamaged) {
  const std::string a = Column("a", "long");
  const std::pair<TableActions, const char*> cases[] = {
      {{.metadata = "{}"}, "no protocol action"},
      {{.protocol = "{}"}, "no metaData action"},
      {Actions(a, "", "{}"), "'minReaderVersion' is missing"},
      {Actions("{"), "not valid JSON"},
      {Actions(a + "," + a), "share the name of a"},
      {Actions(a, kByName), "'delta.columnMapping.id' is missing"},
      {Actions(Mapped("s", Struct(Mapped("a", "long", 1)), 1), kByName), "s.a has the id 1"},
      {Actions(Mapped("a", "long", 0), kByName), "not positive"},
      {Actions(a, "'partitionColumns':['b']"), "partition column b is not in the schema"},
      {Actions(a, "'partitionColumns':['a','A']"), "partition column A is listed twice"}};
  for (const auto& [actions, words] : cases)
    EXPECT_FAILS(kCorrupt, words, ParseDefinition(actions));
}

TEST(DeltaDefinition, NamesWhatIsUnsupported) {
  const std::pair<TableActions, const char*> cases[] = {
      {Actions("", "'format':{'provider':'orc'}"), "orc, not Parquet"},
      {Actions("", "'configuration':{'delta.columnMapping.mode':'x'}"), "mode 'x' is unknown"},
      {Actions(Column("v", "variant"), "'partitionColumns':['v']"), "v has type variant"},
      {Actions(
           Column("a", "string", "'delta.typeChanges':[{'fromType':'long','toType':'string'}]")),
       "from long to string"}};
  for (const auto& [actions, words] : cases) {
    EXPECT_FAILS(kUnsupported, words, ParseDefinition(actions));
  }
}

TEST(DeltaDefinition, KeepsTheOrderOfPartitionColumns) {
  const std::string columns =
      Column("a", "long") + "," + Column("b", "long") + "," + Column("c", "long");
  EXPECT_EQ(ParseDefinition(Actions(columns, "'partitionColumns':['C','a']")).partition_columns,
            (std::vector<size_t>{2, 0}));
}

TEST(CanWiden, FollowsTheProtocolsList) {
  const struct {
    const char *from, *to;
    bool want;
  } cases[] = {{"int", "long", true},
               {"long", "int", false},
               {"int", "double", true},
               {"int", "float", false},
               {"long", "double", false},
               {"float", "double", true},
               {"date", "timestamp", true},
               {"date", "timestamptz", false},
               {"int", "decimal(12,2)", true},
               {"int", "decimal(11,2)", false},
               {"long", "decimal(20,0)", true},
               {"long", "decimal(20,1)", false},
               {"decimal(5,2)", "decimal(6,3)", true},
               {"decimal(5,2)", "decimal(5,3)", false},
               {"decimal(5,2)", "decimal(9,1)", false},
               {"decimal(5,0)", "long", false}};
  for (const auto& c : cases) {
    EXPECT_EQ(CanWiden(TypeOf(c.from), TypeOf(c.to)), c.want) << c.from << " to " << c.to;
  }
}

}  // namespace
}  // namespace tarn::delta
