// Types as Databricks' SQL spells them.
#pragma once
#include <string>
#include <string_view>

#include "query/cursor.h"
#include "schema/type.h"

namespace tarn::query {

struct DataType {
  Type type;  // without ids
  // "byte", "short", "char(n)" or "varchar(n)", which `type` holds as int or string. Within an
  // array, a map or a struct, these are plain ints and strings.
  std::string narrow_type;
};

DataType ParseDataType(Cursor& cursor);
DataType ParseDataType(std::string_view text);

// As DESCRIBE shows it, such as "array<decimal(9,2)>". A type that only Iceberg has keeps its name.
std::string DataTypeName(const Type& type, std::string_view narrow_type = "");

}  // namespace tarn::query
