# What windows.sh and arm.sh share. Each sets $system first, and keeps its things in $work.
set -eu
root=$(cd "$(dirname "$0")/../.." && pwd)
work=$root/build/$system
unset PYTHONPATH PYTHONDONTWRITEBYTECODE
[ -x "$work/host/bin/pip" ] || "${PYTHON:-python3}" -m venv "$work/host"

pip() {
    "$work/host/bin/pip" --quiet --disable-pip-version-check "$@"
}

# get_python PLATFORM: conda-forge has a Python for each system that needs no installer.
get_python() {
    [ -e "$work/python.done" ] && return
    command -v micromamba >/dev/null || {
        echo "this needs micromamba, to fetch a Python for $1; install it first" >&2
        exit 1
    }
    rm -rf "$work/python"
    micromamba create --yes --quiet --prefix "$work/python" --platform "$1" \
        --override-channels --channel conda-forge python=3.11
    touch "$work/python.done"
}

# Sets $wheel. The tests are copied away from the checkout, so that they find only the wheel's code.
build_wheel() {
    rm -rf "$work/dist" "$work/suite"
    pip wheel --no-deps --wheel-dir "$work/dist" "$root"
    wheel=$(echo "$work"/dist/*.whl)
    mkdir "$work/suite"
    cp -r "$root/tests" "$root/harness" "$root/examples" "$root/pyproject.toml" "$work/suite"
}

# get_packages FOLDER PIP_ARGUMENTS: what the wheel and the tests need, anew if the list has changed.
get_packages() {
    folder=$1 && shift
    needs=$(sed -n '/^dependencies/,/^gymnasium/p' "$root/pyproject.toml")
    [ "$needs" = "$(cat "$work/packages.done" 2>/dev/null)" ] && return
    pip install --upgrade --no-compile --target "$folder" --python-version 3.11 \
        --only-binary :all: "$@" "$wheel[gymnasium]" hypothesis psutil pytest pytest-timeout
    echo "$needs" >"$work/packages.done"
}
