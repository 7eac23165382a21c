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
  local word=${{COMP_WORDS[COMP_CWORD]}} words=
  if ((COMP_CWORD == 1)); then
    words='{} --help --version'
  elif [[ $word == -* ]]; then
    case ${{COMP_WORDS[1]}} in
{}    esac
  fi
  COMPREPLY=($(compgen -W "$words" -- "$word"))
}}
complete -o default -F _tarn tarn
)";

std::vector<std::string> FlagsOf(const Verb& verb) {
  std::vector<std::string> flags{"--help"};
  for (const Option& option : verb.options) {
    if (option.name.starts_with("--")) flags.push_back(option.name);
  }
  return flags;
}

std::string BashScript(std::span<const Verb> verbs) {
  std::vector<std::string> names;
  std::string cases;
  for (const Verb& verb : verbs) {
    names.push_back(verb.name);
    cases += fmt::format("      {}) words='{}' ;;\n", verb.name, fmt::join(FlagsOf(verb), " "));
  }
  return fmt::format(kBash, fmt::join(names, " "), cases);
}

std::string FishScript(std::span<const Verb> verbs) {
  std::string script;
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
  if (shell == "bash") return BashScript(verbs);
  if (shell == "zsh") return "autoload -Uz bashcompinit && bashcompinit\n" + BashScript(verbs);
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
