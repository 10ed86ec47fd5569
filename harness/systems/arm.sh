#!/bin/sh
# The demo and the service's tests on an emulated Raspberry Pi 4's processor, from a built wheel.
# Arguments replace the list of tests.
system=arm
. "$(dirname "$0")/common.sh"
site=$work/python/lib/python3.11/site-packages

get_python linux-aarch64
build_wheel
get_packages "$site" --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64
pip install --upgrade --no-deps --no-compile --target "$site" "$wheel"

# Python takes this script for itself, so that its children are emulated too.
python=$work/python/bin/emulated
cat >"$python" <<'END'
#!/bin/sh
exec qemu-aarch64 -cpu cortex-a72 -L /usr/aarch64-linux-gnu -0 "$0" "${0%/*}/python3.11" "$@"
END
chmod +x "$python"
export XDG_CACHE_HOME="$work/cache" XDG_DATA_HOME="$work/data"
cd "$work/suite"

# Emulated, the service compiles for longer than the demo waits for it.
"$python" -c 'import sim, sim.flaws, controller.service.loop_process as loop
loop.warm_up(sim.load_rig("pendule-pi"), sim.flaws.Flaws())'
"$python" -m controller demo --seconds 5
[ $# -gt 0 ] || set -- tests/controller/test_service.py tests/controller/test_serving.py
"$python" -m pytest -ra --timeout 900 "$@"
