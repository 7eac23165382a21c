#include "schema/type.h"

#include <gtest/gtest.h>

#include <set>

#include "schema/test_values.h"

namespace tarn {
namespace {

constexpr std::string_view kNames[] = {"unknown",
                                       "boolean",
                                       "int",
                                       "long",
                                       "float",
                                       "double",
                                       "decimal(9, 2)",
                                       "decimal(10, 2)",
                                       "decimal(10, 3)",
                                       "date",
                                       "time",
                                       "timestamp",
                                       "timestamptz",
                                       "timestamp_ns",
                                       "timestamptz_ns",
                                       "string",
                                       "uuid",
                                       "fixed[4]",
                                       "fixed[5]",
                                       "binary",
                                       "variant",
                                       "geometry",
                                       "geography(srid:4326, spherical)"};

TEST(TypeName, ReadsBack) {
  for (const std::string_view name : kNames) EXPECT_EQ(TypeName(TypeOf(name)), name);
  EXPECT_EQ(TypeOf("DECIMAL( 9,2 )"), TypeOf("decimal(9, 2)"));
  EXPECT_EQ(TypeOf("timestamptz").kind, TypeKind::kTimestampTz);
  EXPECT_EQ(TypeName({.kind = TypeKind::kMap}), "map");
}

TEST(ParsePrimitiveType, RefusesAllElse) {
  for (const char* name :
       {"", "integer", "struct", "int(4)", "decimal", "decimal(9)", "decimal(0,0)", "decimal(39,0)",
        "decimal(9,-1)", "decimal(9,2", "fixed", "fixed[0]", "fixed(4)", "geometry()"}) {
    EXPECT_FALSE(ParsePrimitiveType(name)) << name;
  }
}

TEST(IsSameOrPromotion, AllowsOnlyIcebergsThree) {
  const std::set<std::pair<std::string_view, std::string_view>> promotions = {
      {"int", "long"}, {"float", "double"}, {"decimal(9, 2)", "decimal(10, 2)"}};
  for (const std::string_view from : kNames) {
    for (const std::string_view to : kNames) {
      EXPECT_EQ(IsSameOrPromotion(TypeOf(from), TypeOf(to)),
                from == to || promotions.contains({from, to}))
          << from << " to " << to;
    }
  }
}

TEST(FirstFormatVersion, IsThreeForTheNewTypes) {
  std::string names;
  for (const std::string_view name : kNames) {
    if (FirstFormatVersion(TypeOf(name).kind) == 3) names.append(name.substr(0, 14)).append(" ");
  }
  EXPECT_EQ(names, "unknown timestamp_ns timestamptz_ns variant geometry geography(srid ");
}

TEST(Fields, AreFoundAtEveryDepthParentsFirst) {
  const Type list{.kind = TypeKind::kList, .fields = {{.id = 3, .name = "element"}}};
  const Type row{.kind = TypeKind::kStruct,
                 .fields = {{.id = 1, .name = "a", .type = list}, {.id = 2, .name = "b"}}};
  std::vector<std::string> paths;
  VisitFields(row, [&](const Field& field, const std::string& path) {
    EXPECT_EQ(FindField(row, field.id), &field);
    paths.push_back(path);
  });
  EXPECT_EQ(paths, (std::vector<std::string>{"a", "a.element", "b"}));
  EXPECT_EQ(FindField(row, 4), nullptr);
}

}  // namespace
}  // namespace tarn
