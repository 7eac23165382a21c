// The small languages inside strings, from Java's and Spark's to DuckDB's. What has no exact
// counterpart throws kUnsupported.
#pragma once
#include <string>
#include <string_view>

namespace tarn::query {

// To RE2, which itself refuses look-around and back-references.
std::string TranslateRegex(std::string_view java);
// These take that translation, or the original.
int CountGroups(std::string_view regex);
bool HasEndAnchor(std::string_view regex);
bool HasStartAnchor(std::string_view regex);  // or a word's boundary
bool MayRepeatNothing(std::string_view regex);
std::string WithoutBoundaries(std::string_view regex);

// Of regexp_replace: $1 for a group, and a backslash before a plain character.
std::string TranslateReplacement(std::string_view java, int groups);

// From "yyyy-MM-dd" to strftime's, or strptime's, "%Y-%m-%d".
std::string TranslateDatePattern(std::string_view pattern, bool parsing);

// A regular expression that holds a text to the widths of the numbers in such a translation.
std::string ShapeOfTime(std::string_view format);

// From "MM" or "Month" to "month".
std::string TranslateUnit(std::string_view unit);

// A path to one value: $.a['b c'][0].
std::string TranslateJsonPath(std::string_view path);

}  // namespace tarn::query
