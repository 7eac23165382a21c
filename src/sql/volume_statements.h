// The statements on volumes.
#pragma once
#include "sql/statement.h"

namespace tarn::sql {

std::span<const Statement> VolumeStatements();

}  // namespace tarn::sql
