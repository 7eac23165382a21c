// The metastore's rows, whatever its tables are. Those are learned from the migrations.
#pragma once
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "metastore/connection.h"

namespace tarn::metastore {

struct TableShape {
  std::string name;
  std::vector<std::string> columns;
  std::vector<bool> is_binary;  // for each column
  std::vector<size_t> key;      // the columns of its primary key, if it has one
};

// The tables that the first `steps` migrations make, each after those that it refers to. Those
// in which running replicas talk to each other are left out.
std::vector<TableShape> ShapesAfter(int64_t steps);

// Holds few rows at a time. `visit` may use the connection.
void VisitRows(Connection& db, const TableShape& table, const std::function<void(Row&)>& visit);
// As Connection::Defer.
void InsertRow(Connection& db, const TableShape& table, const Row& row);
// Replaces the row that has the same key.
void UpdateRow(Connection& db, const TableShape& table, const Row& row);

}  // namespace tarn::metastore
