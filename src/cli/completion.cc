// Scripts for the shells, made from the verbs' own declarations.
#include <fmt/ranges.h>

#include <span>
#include <string>
#include <vector>

#include "cli/verbs.h"

namespace tarn::cli {
namespace {

// Where there is no word to offer, the shell falls back to file names.
constexpr std::string_view kBash = R"(_tarn() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} offers=
  if ((COMP_CWORD == 1)); then
    offers='{} --help --version'
  elif [[ $word == -* ]]; then
    case ${{COMP_WORDS[1]}} in
{}    esac
  fi
  COMPREPLY=($(compgen -W "$offers" -- "$word"))
}}
complete -o default -F _tarn tarn
)";

// It works both when it is sourced, and as a file named _tarn in $fpath.
constexpr std::string_view kZsh = R"(#compdef tarn
_tarn() {{
  local offers=
  if ((CURRENT == 2)); then
    offers='{} --help --version'
  elif [[ $PREFIX == -* ]]; then
    case $words[2] in
{}    esac
  fi
  compadd -- ${{=offers}} || _files
}}
if [[ $funcstack[1] == _tarn ]]; then
  _tarn
else
  (($+functions[compdef])) || {{ autoload -Uz compinit && compinit; }}
  compdef _tarn tarn
fi
)";

std::vector<std::string> FlagsOf(const Verb& verb) {
  std::vector<std::string> flags{"--help"};
  for (const Option& option : verb.options) {
    if (option.name.starts_with("--")) flags.push_back(option.name);
  }
  return flags;
}

// Fills in kBash or kZsh.
std::string ScriptFrom(std::string_view outline, std::span<const Verb> verbs) {
  std::vector<std::string> names;
  std::string cases;
  for (const Verb& verb : verbs) {
    names.push_back(verb.name);
    cases += fmt::format("      {}) offers='{}' ;;\n", verb.name, fmt::join(FlagsOf(verb), " "));
  }
  return fmt::format(fmt::runtime(outline), fmt::join(names, " "), cases);
}

std::string FishScript(std::span<const Verb> verbs) {
  std::string script = "complete -c tarn -n __fish_use_subcommand -l help -l version\n";
  for (const Verb& verb : verbs) {
    script += fmt::format("complete -c tarn -n __fish_use_subcommand -f -a {}\n", verb.name);
    for (const std::string& flag : FlagsOf(verb)) {
      script += fmt::format("complete -c tarn -n '__fish_seen_subcommand_from {}' -l {}\n",
                            verb.name, flag.substr(2));
    }
  }
  return script;
}

std::string Script(std::string_view shell, std::span<const Verb> verbs) {
  if (shell == "bash") return ScriptFrom(kBash, verbs);
  if (shell == "zsh") return ScriptFrom(kZsh, verbs);
  if (shell == "fish") return FishScript(verbs);
  throw Error(ErrorCode::kInvalidArgument, "Tarn has no completion for {:?}", shell)
      .WithHint("name bash, zsh or fish");
}

}  // namespace

Verb CompletionVerb(std::vector<Verb> (*verbs)()) {
  return {.name = "completion",
          .summary = "Print a script that completes tarn's verbs and options",
          .options = {{.name = "SHELL", .help = "bash, zsh or fish"}},
          .examples = {"source <(tarn completion bash)", "tarn completion fish | source"},
          .run = [verbs](const Arguments& arguments) {
            fmt::print("{}", Script(arguments.Get("SHELL"), verbs()));
            return 0;
          }};
}

}  // namespace tarn::cli
