#include "query/patterns.h"

#include <algorithm>
#include <cctype>
#include <utility>

#include "base/error.h"
#include "base/text.h"

namespace tarn::query {
namespace {

using Pair = std::pair<std::string_view, std::string_view>;

constexpr size_t kNowhere = std::string_view::npos;

[[noreturn]] void Refuse(std::string_view what, std::string_view where) {
  throw Error(ErrorCode::kUnsupported, "{:.40} is not supported in {}", what, where);
}

// Calls `visit` with each piece of a regular expression, and whether it is in a character class.
// A piece is one byte, an escape, or all of \Q...\E.
template <typename Visit>
void ScanRegex(std::string_view regex, const Visit& visit) {
  bool in_class = false;
  while (!regex.empty()) {
    size_t size = regex.front() == '\\' ? 2 : 1;
    if (regex.starts_with("\\Q")) size = std::min(regex.find("\\E"), regex.size()) + 2;
    if (in_class && regex.starts_with("&&")) size = 2;
    const std::string_view piece = regex.substr(0, size);
    visit(piece, in_class);
    in_class = in_class ? piece != "]" : piece == "[";
    regex.remove_prefix(piece.size());
  }
}

bool IsBoundary(std::string_view piece) { return piece == "\\b" || piece == "\\B"; }

// clang-format off
constexpr Pair kDateLetters[] = {
    {"yyyy", "%Y"}, {"y", "%Y"}, {"yy", "%y"}, {"M", "%-m"}, {"MM", "%m"}, {"MMM", "%b"},
    {"MMMM", "%B"}, {"d", "%-d"}, {"dd", "%d"}, {"D", "%-j"}, {"DDD", "%j"}, {"E", "%a"},
    {"EE", "%a"}, {"EEE", "%a"}, {"EEEE", "%A"}, {"H", "%-H"}, {"HH", "%H"}, {"h", "%-I"},
    {"hh", "%I"}, {"m", "%-M"}, {"mm", "%M"}, {"s", "%-S"}, {"ss", "%S"}, {"SSS", "%g"},
    {"SSSSSS", "%f"}, {"a", "%p"},
};
// Every session is in UTC.
constexpr Pair kZoneLetters[] = {
    {"X", "Z"}, {"XX", "Z"}, {"XXX", "Z"}, {"Z", "+0000"}, {"xxx", "+00:00"}, {"z", "UTC"},
};
constexpr Pair kUnits[] = {
    {"yyyy", "year"}, {"yy", "year"}, {"mm", "month"}, {"mon", "month"}, {"dd", "day"},
    {"dayofyear", "day"}, {"year", "year"}, {"quarter", "quarter"}, {"month", "month"},
    {"week", "week"}, {"day", "day"}, {"hour", "hour"}, {"minute", "minute"}, {"second", "second"},
    {"millisecond", "millisecond"}, {"microsecond", "microsecond"},
};
// clang-format on

template <size_t kSize>
std::string_view Counterpart(const Pair (&pairs)[kSize], std::string_view key) {
  const auto* const found = std::ranges::find(pairs, key, &Pair::first);
  return found == std::end(pairs) ? "" : found->second;
}

std::string_view DateField(std::string_view letters, bool parsing) {
  // Java reads "69" as 2069, and strptime as 1969.
  std::string_view field = parsing && letters == "yy" ? "" : Counterpart(kDateLetters, letters);
  if (field.empty()) field = Counterpart(kZoneLetters, letters);
  if (field.empty() || (parsing && letters == "z")) Refuse(letters, "a pattern of dates");
  return parsing && !field.starts_with('%') ? "%z" : field;
}

}  // namespace

std::string TranslateRegex(std::string_view java) {
  const bool dot_takes_all = java.starts_with("(?s)") || java.starts_with("(?is)");
  std::string regex;
  ScanRegex(java, [&](std::string_view piece, bool in_class) {
    if (in_class && (piece == "[" || piece == "&&"))
      Refuse("a class within a class", "a regular expression");
    if (piece == "\\v" || piece == "\\C") Refuse(piece, "a regular expression");
    const std::string_view rest(piece.data(), java.data() + java.size());
    if (!in_class && rest.starts_with("(?") && !(dot_takes_all && rest.size() == java.size())) {
      // Java ends a line at more characters than RE2 does, and has other flags.
      const std::string_view flags = rest.substr(2, rest.find_first_of(":)<=!>") - 2);
      if (flags.find_first_not_of("i-") != kNowhere) {
        Refuse("this flag, or (?s) after the start,", "a regular expression");
      }
    }
    if (piece == "\\s") {
      regex += in_class ? "\\s\\v" : "[\\s\\v]";
    } else if (piece == "\\S" && !in_class) {
      regex += "[^\\s\\v]";
    } else if (piece == "." && !in_class && !dot_takes_all) {
      regex += R"([^\n\r\x{85}\x{2028}\x{2029}])";
    } else {
      regex += piece;
    }
  });
  const auto is_ascii = [](char c) { return static_cast<uint8_t>(c) < 0x80; };
  if (java.find("(?i") != kNowhere && !std::ranges::all_of(java, is_ascii)) {
    Refuse("(?i) with letters beyond ASCII",
           "a regular expression");  // Java leaves their case alone
  }
  return regex;
}

int CountGroups(std::string_view regex) {
  int groups = 0;
  ScanRegex(regex, [&](std::string_view piece, bool in_class) {
    const std::string_view rest(piece.data(), regex.data() + regex.size());
    if (!in_class && piece == "(" && (!rest.starts_with("(?") || rest.starts_with("(?<"))) ++groups;
  });
  return groups;
}

bool HasEndAnchor(std::string_view regex) {
  bool found = false;
  ScanRegex(regex,
            [&](auto piece, bool in_class) { found = found || (piece == "$" && !in_class); });
  return found;
}

bool HasStartAnchor(std::string_view regex) {
  bool found = false;
  ScanRegex(regex, [&](std::string_view piece, bool in_class) {
    found = found || (!in_class && (piece == "^" || piece == "\\A" || IsBoundary(piece)));
  });
  return found;
}

std::string WithoutBoundaries(std::string_view regex) {
  std::string rest;
  ScanRegex(regex, [&](std::string_view piece, bool in_class) {
    rest += !in_class && IsBoundary(piece) ? "()" : piece;
  });
  return rest;
}

bool MayRepeatNothing(std::string_view regex) {
  bool found = false;
  ScanRegex(regex, [&](std::string_view piece, bool in_class) {
    found = found || (!in_class && (piece == "*" || piece == "?" || piece == "{" || piece == "|"));
  });
  return found && (!regex.starts_with('^') || regex.find('|') != kNowhere);
}

std::string TranslateReplacement(std::string_view java, int groups) {
  std::string text;
  for (size_t i = 0; i < java.size(); ++i) {
    const char next = i + 1 < java.size() ? java[i + 1] : '\0';
    if (java[i] == '$') {
      if (std::isdigit(static_cast<uint8_t>(next)) == 0)
        Refuse("$ without a group's number", "a replacement");
      // RE2 would then replace nothing, and a mask would show what it is there to hide.
      if (next - '0' > groups) Refuse("a group that the pattern lacks", "a replacement");
      if (groups > 9) Refuse("a pattern of over nine groups", "a replacement by group");
      text += '\\';
    } else {
      if (java[i] == '\\' && ++i == java.size()) Refuse("a backslash at the end", "a replacement");
      text.append(java[i] == '\\' ? 2 : 1, java[i]);
    }
  }
  return text;
}

std::string TranslateDatePattern(std::string_view pattern, bool parsing) {
  std::string format;
  for (bool quoted = false; !pattern.empty();) {
    const char c = pattern.front();
    size_t size = 1;
    if (pattern.starts_with("''")) {
      format += c;
      size = 2;
    } else if (c == '\'') {
      quoted = !quoted;
    } else if (!quoted && (std::isalpha(static_cast<uint8_t>(c)) != 0 || c == '[')) {
      size = std::min(pattern.find_first_not_of(c), pattern.size());
      format += DateField(pattern.substr(0, size), parsing);
    } else {
      format.append(c == '%' ? 2 : 1, c);
    }
    pattern.remove_prefix(size);
  }
  const auto has = [&](std::string_view field) { return format.find(field) != kNowhere; };
  // Spark then reads 12 as midnight.
  if (parsing && (has("%I") || has("%-I")) && !has("%p")) {
    Refuse("h without a (HH is the hour of 24)", "a pattern to parse");
  }
  return format;
}

std::string ShapeOfTime(std::string_view format) {
  std::string regex;
  for (size_t i = 0; i < format.size(); ++i) {
    const auto byte = static_cast<uint8_t>(format[i]);
    if (byte != '%' || format[++i] == '%') {
      regex += byte < 0x80 ? fmt::format("(?i:\\x{:02x})", byte) : std::string(1, format[i]);
    } else if (format[i] == 'Y') {
      regex += R"(\d{4})";
    } else if (format[i] == '-') {
      regex += R"(\d{1,3})";
      ++i;
    } else {
      regex += std::string_view("mdHIMS").find(format[i]) != kNowhere ? R"(\d\d)" : ".+";
    }
  }
  return regex;
}

std::string TranslateUnit(std::string_view unit) {
  const std::string_view name = Counterpart(kUnits, AsciiLower(unit));
  if (name.empty()) Refuse(unit, "place of a unit of time");
  return std::string(name);
}

std::string TranslateJsonPath(std::string_view path) {
  const auto refuse = [whole = path] {
    Refuse(whole, "place of a path to one value, such as $.a[0]");
  };
  if (!path.starts_with('$') || path.find_first_of("*\"\\") != kNowhere) refuse();
  std::string steps = "$";
  for (path.remove_prefix(1); !path.empty();) {
    const bool quoted = path.starts_with("['");
    const bool dotted = path.starts_with('.');
    if (!dotted && !path.starts_with('[')) refuse();
    path.remove_prefix(quoted ? 2 : 1);
    const std::string_view step =
        path.substr(0, dotted ? path.find_first_of(".[") : path.find(quoted ? "']" : "]"));
    const size_t size = step.size() + (dotted ? 0 : quoted ? 2 : 1);
    if (step.empty() || size > path.size() || (!dotted && !quoted && !ParseInteger<uint32_t>(step)))
      refuse();
    steps += dotted || quoted ? fmt::format(".\"{}\"", step) : fmt::format("[{}]", step);
    path.remove_prefix(size);
  }
  return steps;
}

}  // namespace tarn::query
