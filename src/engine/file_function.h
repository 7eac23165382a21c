// Tarn's own readers of JSON and CSV, as a table function of DuckDB's. Those that DuckDB has round
// 1.5 into an integer, and pass over a key that they were not told of.
#pragma once
#include <string>
#include <string_view>

#include "engine/engine.h"
#include "files/job.h"

namespace tarn::engine {

// For the server. The job's files are as Worker::Reach calls them. These block.
//
// Runs files::Survey in the worker.
files::Job SurveyFiles(Worker& worker, const files::Job& job);
// A FROM item. It calls the job's columns c0, c1 and so on, and has `rescued`, as files::Rows gives
// it or else NULL, and `file`, a position in the job's files.
std::string ScanFiles(Worker& worker, const files::Job& job);

// For the worker. `connection` is a duckdb_connection of the library at that path.
void RegisterFileFunction(const std::string& library, void* connection);

}  // namespace tarn::engine
