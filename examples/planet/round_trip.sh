#!/bin/sh
# From the CMake build to JAX, and back into the running model with a trained network. Run it in a copy of this folder.
set -eu
build="--build build/original/compile_commands.json"

compile() {
  folder=build/$1
  shift
  cmake -S . -B "$folder" -DCMAKE_BUILD_TYPE=Release "$@" > /dev/null
  cmake --build "$folder" > /dev/null
}
keep() {
  mkdir -p "runs/$1"
  mv planet.log history.nc "runs/$1"
  echo "$1: $(tail -n 1 "runs/$1/planet.log")"
}

# 1. Build the model as always, and run it for a year.
python surface.py
compile original
build/original/planet
keep original

# 2. Check a translation on calls from that run.
fgpt capture $build --entry step --every 500 -o build/capture
compile captured -DFROM=build/capture
FGPT_SNAPSHOTS=runs/snapshots build/captured/planet
fgpt verify $build --entry step --snapshots runs/snapshots --to jax

# 3. Put a network in the place of the albedo, and train it through the whole model.
fgpt translate $build --entry start --entry step --replace albedo=learned:untrained \
  --ignore open_output --ignore write_output -o hybrid
python train.py runs/original/history.nc

# 4. Embed the radiation with that network, and run the Fortran on two ranks.
fgpt embed $build --entry radiation --replace albedo=learned:untrained -o build/embed
make -s -C build/embed
compile embedded -DFROM=build/embed -DMORE_LIBRARIES="$(make -s -C build/embed flags)"
FGPT_MODEL=learned:trained mpiexec -n 2 build/embedded/planet
keep trained
