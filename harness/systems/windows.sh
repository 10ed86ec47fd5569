#!/bin/sh
# The demo and the service's tests on Windows' Python under Wine, from a built wheel in a venv.
# Arguments replace the list of tests.
system=windows
. "$(dirname "$0")/common.sh"
export WINEPREFIX="$work/wine" WINEDEBUG=-all WINEPATH="Z:$work/python;Z:$work/python/Library/bin"
export WINEDLLOVERRIDES='ucrtbase=n,b;mscoree,mshtml='  # numba needs Microsoft's own C library

# run PROGRAM ARGUMENTS. Python under Wine 8 cannot start with a Linux file as a standard stream.
run() {
    true | { wine "$@" 2>&1 && echo 0 >"$work/code" || echo $? >"$work/code"; } | cat
    return "$(cat "$work/code")"
}

get_python win-64
build_wheel
if [ ! -e "$work/venv/Scripts/pip.exe" ]; then
    x86_64-w64-mingw32-gcc -shared -o "$work/python/bcryptprimitives.dll" \
        "$root/harness/systems/bcryptprimitives.c" -ladvapi32
    run "$work/python/python.exe" -m venv "$work/venv"
fi
scripts=$work/venv/Scripts
# This pip reads markers as on Linux, and so would leave out colorama.
get_packages "$work/venv/Lib/site-packages" --platform win_amd64 colorama
run "$scripts/python.exe" -m pip install --quiet --isolated --no-index --no-deps \
    --force-reinstall "Z:$wheel"
cd "$work/suite"

run "$scripts/cartpole.exe" demo --seconds 5
[ $# -gt 0 ] || set -- tests/test_portability.py tests/controller/own_plant/test_served_plant.py \
    $(printf 'tests/controller/test_%s.py ' service serving loopback tethers shared_rig env drive) \
    tests/controller/recording/test_fetching.py
run "$scripts/python.exe" -m pytest -ra -k "not mujoco" "$@"
