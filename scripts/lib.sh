# shellcheck shell=bash
# What the scripts share. Source it; it sets ROOT to the top of the repository.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
export ROOT

fail() {
  echo "error: $*" >&2
  exit 1
}

# skip REASON: ends a suite that this machine cannot run. CI has to run them all.
skip() {
  [[ ${CI:-} != true ]] || fail "cannot run in CI: $*"
  echo "SKIPPED: $*" >&2
  exit 0
}

# install_packages PACKAGE...: installs Debian packages, or says which to install by hand.
install_packages() {
  local root=()
  ((EUID == 0)) || root=(sudo)
  command -v apt-get >/dev/null || fail "install these with your package manager, then try again: $*"
  echo "Installing $*" >&2
  "${root[@]}" apt-get update -qq >&2
  "${root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qqy --no-install-recommends "$@" >&2
}

# need PROGRAM[=DEBIAN_PACKAGE]...: installs those of the programs that are missing.
need() {
  local wanted missing=()
  for wanted in "$@"; do
    command -v "${wanted%%=*}" >/dev/null || missing+=("${wanted#*=}")
  done
  ((${#missing[@]} == 0)) || install_packages "${missing[@]}"
}

# need_from_conda PROGRAM...: the same, for those that Debian lacks. They go under target/.
need_from_conda() {
  local wanted
  for wanted in "$@"; do
    PATH=$PATH:$ROOT/target/conda/$wanted/bin
    command -v "$wanted" >/dev/null && continue
    command -v micromamba >/dev/null || skip "install $wanted, or micromamba to fetch it from conda-forge"
    micromamba create -qy -p "$ROOT/target/conda/$wanted" -c conda-forge "$wanted" >&2
  done
}

# need_prometheus: Debian's package would also start a server, on every interface and at every boot.
need_prometheus() {
  local root=()
  ((EUID == 0)) || root=(sudo)
  if ! command -v prometheus >/dev/null && command -v systemctl >/dev/null; then
    "${root[@]}" systemctl mask prometheus.service >&2
  fi
  need prometheus promtool=prometheus
}

# jars PROJECT: prints a directory that holds the dependencies in PROJECT/pom.xml. Fetches them once.
jars() {
  local jars fresh
  jars=$ROOT/target/jars/${1##*/}-$(cksum <"$1/pom.xml" | cut -d' ' -f1)
  if [[ ! -d $jars ]]; then
    need javac=default-jdk-headless mvn=maven
    echo "Fetching the libraries in ${1#"$ROOT"/}/pom.xml" >&2
    mkdir -p "$ROOT/target/jars"
    fresh=$(mktemp -d "$jars.XXXXXX")
    MAVEN_OPTS="-XX:TieredStopAtLevel=1 -XX:+UseSerialGC ${MAVEN_OPTS:-}" \
      mvn -q -B -f "$1/pom.xml" dependency:copy-dependencies -DoutputDirectory="$fresh" >&2 ||
      { rm -r "$fresh" && fail "Maven could not fetch them"; }
    chmod 755 "$fresh"
    # Another caller may have been faster.
    if [[ -d $jars ]]; then rm -r "$fresh"; else mv "$fresh" "$jars"; fi
  fi
  echo "$jars"
}
