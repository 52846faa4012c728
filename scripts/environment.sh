# Sourced by the other scripts. Moves to the checkout's root, and defines how things get installed.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
export PATH="$PWD/.venv/bin:$PATH:$PWD/.tools/bin"

have() { command -v "$1" >/dev/null 2>&1; }

fail() {
  echo "error: $*" >&2
  exit 2
}

# install_python TARGET: put fgpt into .venv, unless that was done since pyproject.toml last changed.
install_python() {
  local stamp=".venv/installed$1" python
  if [ ! -x .venv/bin/pip ]; then
    for python in python3 python3.13 python3.12 python3.11 ""; do
      [ -n "$python" ] || fail "fgpt needs Python 3.11 or newer."
      if have "$python" && "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then break; fi
    done
    "$python" -m venv --clear .venv || fail "cannot make a virtual environment. On Debian, install python3-venv."
  fi
  if ! cmp -s pyproject.toml "$stamp"; then
    echo "Installing fgpt into .venv"
    .venv/bin/pip install --quiet --disable-pip-version-check --editable "$1"
    cp pyproject.toml "$stamp"
  fi
}

# from_apt PACKAGE...: fails where there is no apt, or no way to be root.
from_apt() {
  local root=()
  have apt-get || return 1
  if [ "$(id -u)" != 0 ]; then
    have sudo || return 1
    root=(sudo)
  fi
  echo "Installing with apt: $*"
  "${root[@]}" apt-get update -qq
  "${root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
}

# from_conda PACKAGE...: into .tools, which needs no root.
from_conda() {
  local client action=create
  [ ! -d .tools/conda-meta ] || action=install
  for client in micromamba mamba conda; do
    if have "$client"; then
      echo "Installing from conda-forge: $*"
      "$client" "$action" -y -q -p "$PWD/.tools" --override-channels -c conda-forge "$@"
      return
    fi
  done
  return 1
}

# need PROGRAM APT_PACKAGES CONDA_PACKAGE
need() {
  have "$1" || from_apt $2 || from_conda "$3" || fail "install $1, or micromamba so that this script can."
}
