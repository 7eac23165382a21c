# shellcheck shell=bash
# Installs compilers, libraries and test clients under .tools, without root. Sourced by ./run.
#
# Each need_* function does nothing unless the files that describe its tools have changed.

readonly MICROMAMBA_RELEASE=2.9.0-0
readonly MICROMAMBA_SHA256=366cd9cd8be14df1ab8ed50352a82111082a36686b2d389fdb79a92c3fafb3e3
readonly MICROMAMBA_RELEASES=https://github.com/mamba-org/micromamba-releases/releases/download

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd -P)
# Environments embed their own path, so they are known by the real one.
tools=$(realpath -m "$root/.tools")
specs=$root/tools/env

die() {
  echo "error: $1" >&2
  echo "hint: $2" >&2
  exit 1
}

# download URL SHA256 PROGRAM
download() {
  local url=$1 sha256=$2 program=$3
  mkdir -p "$(dirname "$program")"
  curl --fail --silent --show-error --location --output "$program.part" "$url" ||
    die "cannot download $url" "put micromamba, mamba or conda on PATH"
  if [[ $(sha256sum <"$program.part") != "$sha256  -" ]]; then
    rm "$program.part"
    die "$url does not have the checksum $sha256" "put micromamba, mamba or conda on PATH"
  fi
  chmod +x "$program.part"
  mv "$program.part" "$program"
}

# Prints the path of a conda client.
conda_client() {
  type -P micromamba || type -P mamba || type -P conda || {
    local program=$tools/bin/micromamba-$MICROMAMBA_RELEASE
    [[ -x $program ]] ||
      download "$MICROMAMBA_RELEASES/$MICROMAMBA_RELEASE/micromamba-linux-64" \
        "$MICROMAMBA_SHA256" "$program"
    echo "$program"
  }
}

# when_changed NAME FILE COMMAND...: runs COMMAND unless it has succeeded with this text of FILE.
when_changed() {
  local name=$1 file=$2 stamp=$tools/stamps/$1
  shift 2
  [[ -e $tools/${name%%.*} ]] && cmp -s "$file" "$stamp" && return
  mkdir -p "$tools/stamps"
  (
    flock 9
    [[ -e $tools/${name%%.*} ]] && cmp -s "$file" "$stamp" && exit
    echo "Installing ${file#"$root"/} into .tools/${name%%.*}" >&2
    rm -f "$stamp"
    "$@" >&2
    cp "$file" "$stamp"
  ) 9>"$tools/stamps/lock"
}

# conda_run VERB ARGS...: the three clients agree on `create` and `install`, but not on `env`.
conda_run() {
  local client
  client=$(conda_client)
  MAMBA_ROOT_PREFIX=$tools/mamba CONDA_PKGS_DIRS=$tools/mamba/pkgs \
    "$client" "$1" --yes --quiet --override-channels "${@:2}"
}

# conda_install PREFIX FILE
conda_install() {
  local prefix=$1 verb=create packages
  [[ $(uname -sm) == "Linux x86_64" ]] ||
    die "Tarn builds on Linux x86_64, and this is $(uname -sm)" "use a container or a VM"
  [[ -d $prefix/conda-meta ]] && verb=install
  mapfile -t packages < <(sed -n '/^dependencies:/,$ s/^  - \([^ ]*\).*/\1/p' "$2")
  conda_run "$verb" --prefix "$prefix" --channel conda-forge "${packages[@]}"
}

# need_conda NAME [FILE]
need_conda() {
  local file=${2:-$specs/$1.yml}
  when_changed "$1" "$file" conda_install "$tools/$1" "$file"
}

# maven_copy FOLDER POM
maven_copy() {
  # This Java brings its own certificates, but only the system's know of a company's mirror.
  local trusted=/etc/ssl/certs/java/cacerts options=${MAVEN_OPTS:-}
  [[ -r $trusted ]] && options="-Djavax.net.ssl.trustStore=$trusted $options"
  rm -rf "$1"
  JAVA_HOME=$tools/java17/lib/jvm MAVEN_OPTS=$options \
    "$tools/java17/bin/mvn" --batch-mode --quiet --file "$2" \
    -Dmaven.repo.local="$tools/maven" -DincludeScope=runtime -DoutputDirectory="$1" \
    org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies
}

# need_jars NAME
need_jars() {
  need_conda java17
  when_changed "$1" "$specs/$1.pom.xml" maven_copy "$tools/$1" "$specs/$1.pom.xml"
}

need_cxx() {
  need_conda cxx "$root/environment.yml"
}

need_python() {
  need_conda test
  # An environment made afresh has lost what pip put in it.
  [[ -x $tools/test/bin/pytest ]] || rm -f "$tools/stamps/test.pip"
  when_changed test.pip "$specs/requirements.txt" "$tools/test/bin/python" -m pip install \
    --quiet --no-cache-dir --root-user-action=ignore --requirement "$specs/requirements.txt"
}

# install_emulators FILE
install_emulators() {
  local prefix=$tools/emulators client package scratch
  scratch=$(mktemp -d)
  export PATH=$prefix/bin:$PATH
  while read -r client package; do
    case $client in
      npm)
        npm install --global --prefix "$prefix" --cache "$scratch/npm" --ignore-scripts \
          --no-audit --no-fund --no-update-notifier --loglevel=error "$package"
        ;;
      go) # Unoptimised, it builds sooner.
        GOBIN=$prefix/bin GOPATH=$scratch/go GOCACHE=$scratch/cache GOTOOLCHAIN=local \
          go install -modcacherw -gcflags='all=-N -l -dwarf=false' -ldflags='-s -w' "$package"
        ;;
    esac
  done <"$1"
  rm -rf "$scratch"
}

need_emulators() {
  need_conda emulators
  [[ -x $tools/emulators/bin/fake-gcs-server ]] || rm -f "$tools/stamps/emulators.programs"
  when_changed emulators.programs "$specs/emulators.txt" install_emulators "$specs/emulators.txt"
}

# conda-forge has no Chromium, so this is the one tool that the system supplies.
need_browser() {
  type -P chromium chromium-browser >/dev/null && return
  [[ $EUID == 0 ]] || die "the console's tests need Chromium" "install your system's package of it"
  apt-get update -qq >&2
  DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends chromium >/dev/null
}

need_engines() {
  need_jars spark
  need_conda java25
  need_jars trino-server
  need_jars trino-iceberg
  need_jars kit
  need_jars unity-server
}
