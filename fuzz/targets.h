// What is fuzzed. A target may throw Error for any input. Anything else is a finding: another
// exception, a sanitizer's report, a hang, too much memory, or a failed Require.
#pragma once
#include <cstddef>
#include <string_view>

#include "base/error.h"

namespace tarn::fuzz {

void Manifest(std::string_view bytes);
void ManifestList(std::string_view bytes);
void DeletionVector(std::string_view bytes);
void ParquetFooter(std::string_view bytes);
void CsvFile(std::string_view bytes);
void JsonFile(std::string_view bytes);

// These take lines of JSON.
void DeltaCommit(std::string_view lines);
void DeltaValues(std::string_view lines);  // a schema, a file's statistics, its partition values
void TableMetadata(std::string_view lines);
void TableCommits(std::string_view lines);  // a request that creates a table, then its commits
void ViewMetadata(std::string_view lines);
void ViewCommits(std::string_view lines);
void ScanFilter(std::string_view lines);

void Require(bool holds, std::string_view what);

// Prints it, under --verbose.
void NoteRefusal(const Error& error);

std::string_view TakeLine(std::string_view& lines);

// Goes on after a refusal.
template <typename Step>
void Try(const Step& step) {
  try {
    step();
  } catch (const Error& error) {
    NoteRefusal(error);
    Require(error.code() != ErrorCode::kInternal, error.what());
  }
}

// For a step that must not be refused.
template <typename Step>
void Must(const Step& step) {
  try {
    step();
  } catch (const Error& error) {
    Require(false, error.what());
  }
}

// Changes one value of lines of JSON, mostly so that they stay JSON. Returns the new size.
size_t MutateJson(char* data, size_t size, size_t max_size, unsigned seed);

}  // namespace tarn::fuzz
