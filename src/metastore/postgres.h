// The metastore on PostgreSQL, which any number of replicas share.
#pragma once
#include <memory>
#include <string>

#include "metastore/connection.h"

namespace tarn::metastore {

// `url` is libpq's postgresql:// form, and no message quotes it. While the server is away, calls
// throw kUnavailable, and each transaction begins by connecting again.
//
// A script's TEXT columns are made as BYTEA. So text compares byte by byte, and may hold any byte,
// whatever the database's collation and encoding.
std::unique_ptr<Connection> OpenPostgres(const std::string& url);

}  // namespace tarn::metastore
