// A SQLite file that a server may be using.
#pragma once
#include <memory>
#include <string>

#include "metastore/connection.h"

namespace tarn::metastore {

// As OpenSqlite, but it neither makes the file nor claims it.
std::unique_ptr<Connection> PeekIntoSqlite(const std::string& path);

}  // namespace tarn::metastore
