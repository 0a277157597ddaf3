# shellcheck shell=bash
# Shared by the project's scripts: paths, and installing what is missing.

ROOT=$(cd -P "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
# Downloads live outside the checkout, so that every clone shares them.
CACHE=${KEYFOLD_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/keyfold}
export ROOT CACHE

say() { printf '%s\n' "$*" >&2; }

fail() {
  say "error: $*"
  exit 1
}

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Installs those of the named Debian packages that are missing.
need_packages() {
  if ! command -v dpkg-query >/dev/null; then
    say "Not a Debian system; assuming that the equivalents of these are installed: $*"
    return
  fi
  local package missing=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  say "Installing ${missing[*]}"
  as_root apt-get update -qq >&2
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -o DPkg::Lock::Timeout=300 -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

need_build_packages() {
  need_packages g++ cmake ninja-build ccache pkg-config \
    libabsl-dev libbenchmark-dev libcli11-dev libconcurrentqueue-dev libcurl4-openssl-dev libfmt-dev libgmock-dev \
    libgmp-dev libgtest-dev libisal-dev libmd-dev libmimalloc-dev libpg-query-dev libpq-dev libprotobuf-c-dev \
    libprotobuf-dev libprotoc-dev librdkafka-dev libsimdjson-dev libsqlite3-dev libtomlplusplus-dev \
    libxxhash-dev libzstd-dev libcivetweb-dev prometheus-cpp-dev libarchive-dev libbz2-dev liblz4-dev liblzma-dev libsnappy-dev \
    librocksdb-dev
}

need_clang() { need_packages clang-19 libclang-rt-19-dev llvm-19; }

# Current simdjson and librdkafka, for the `conda` preset.
need_conda_libraries() {
  export KEYFOLD_CONDA_PREFIX=$CACHE/conda-libraries
  [[ -d $KEYFOLD_CONDA_PREFIX/conda-meta ]] && return
  command -v micromamba >/dev/null || fail "the conda preset needs micromamba"
  micromamba create --quiet --yes --prefix "$KEYFOLD_CONDA_PREFIX" --channel conda-forge simdjson librdkafka libpq >&2
}

# Debian's is too old for the dataflow peers.
need_rust() {
  local prefix=$CACHE/conda-rust
  if [[ ! -d $prefix/conda-meta ]]; then
    printf '%s\n' 1.93 "$(cargo --version 2>/dev/null | cut -d' ' -f2)" | sort --check=quiet --version-sort && return
    command -v micromamba >/dev/null || fail "the dataflow peers need Rust 1.93 or later, or micromamba"
    micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge 'rust>=1.93' >&2
  fi
  PATH=$prefix/bin:$PATH
}

# Puts pinned Python packages first on PATH: pytest, ruff and mypy, or those of the file named.
# shellcheck disable=SC2120
need_python_tools() {
  local requirements=${1:-$ROOT/tools/lib/requirements.txt} venv
  venv=$CACHE/venv-$(cksum <"$requirements" | cut -d' ' -f1)
  if [[ ! -e $venv/ready ]]; then
    need_packages python3 python3-venv
    python3 -m venv --clear "$venv"
    "$venv/bin/pip" install --quiet --disable-pip-version-check -r "$requirements" >&2
    touch "$venv/ready"
  fi
  PATH=$venv/bin:$PATH
}

# Unpacked rather than installed, since installing its package would start a Prometheus server.
need_promtool() {
  command -v promtool >/dev/null && return
  local folder=$CACHE/prometheus
  if [[ ! -x $folder/usr/bin/promtool ]]; then
    mkdir -p "$folder"
    (
      cd "$folder" || exit
      apt-get download -qq prometheus 2>/dev/null || { as_root apt-get update -qq && apt-get download -qq prometheus; }
      dpkg-deb --extract prometheus_*.deb . && rm prometheus_*.deb usr/bin/prometheus
    ) >&2
  fi
  PATH=$folder/usr/bin:$PATH
}

# Configures and builds a CMake preset; further arguments name targets.
build_preset() {
  local preset=$1
  shift
  (cd "$ROOT" && cmake --preset "$preset" >/dev/null && cmake --build --preset "$preset" ${1:+--target} "$@") >&2
}

free_port() {
  python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])'
}

port_is_open() { (: <"/dev/tcp/127.0.0.1/$1") 2>/dev/null; }
