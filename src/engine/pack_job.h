// Joins Parquet files into larger ones a column at a time, in a worker process. The values never
// become rows, so this takes little more than decompressing and compressing them.
#pragma once
#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace tarn::engine {

inline constexpr int kAbsentLeaf = -1;

struct PackSource {
  std::string path;
  int64_t size = 0;
  size_t mapping = 0;  // a position in PackJob::mappings
  // The first row's id and the version of the last update, for rows that store none. Or empty.
  std::vector<int64_t> lineage;
};

struct PackJob {
  std::string model;  // the path of a file whose schema the new ones get
  // For each of the model's leaf columns, the source's leaf, or kAbsentLeaf for a column of NULLs.
  std::vector<std::vector<int>> mappings;
  bool lineage = false;  // the last two leaves are the row id and the version of the last update
  std::vector<PackSource> sources;
  int64_t file_bytes = 0;
  int64_t group_bytes = 0;  // of sources, which are held in memory until their row group is written
  int64_t threads = 1;
};

struct PackedFile {
  std::string path;
  // Arrow's bounds leave NaN out, and give the greatest finite number as the least of infinities.
  std::set<int> unbounded_leaves;
};

// Keeps the order of the rows. Gives nothing if some source cannot be read, has a leaf that is not
// stored as the model's is, or grows too much: a scan then converts it, or says what is wrong.
std::vector<PackedFile> RunPackJob(const PackJob& job);

// For the way between the server and the worker.
std::string Encode(const PackJob& job);
PackJob DecodePackJob(std::string_view bytes);
std::string Encode(const std::vector<PackedFile>& files);
std::vector<PackedFile> DecodePackedFiles(std::string_view bytes);

}  // namespace tarn::engine
