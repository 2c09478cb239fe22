#!/bin/sh
# Install the last commit as a user would, in a new environment outside the checkout, and use it.
# usage: tests/install.sh PYTHON wheel|git
set -eu

checkout=$(cd "$(dirname "$0")/.." && pwd)
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"
"$1" -m venv env
. env/bin/activate

# Older pips take extras only with a URL that has a host.
origin="git+file://localhost$checkout"
if [ "$2" = wheel ]; then
    pip wheel --quiet --no-deps "$origin"
    origin="file://$(ls "$folder"/mmuda_plugin-*.whl)"
fi
pip install --quiet -c "$checkout/constraints.txt" "mmuda_plugin[lite,mim] @ $origin"
pip check

mmuda demo --iterations 5 --work-dir demo
mmuda demo image --iterations 2 --work-dir demo_image
cat > mine.py <<CONFIG
_base_ = 'mmuda_plugin::small/cvkd_sim16to64.py'
train_cfg = dict(max_iters=3)
CONFIG
mim train mmuda_plugin mine.py --launcher pytorch --gpus "${RANKS:-2}" \
    --source-root demo/data/sim16 --target-root demo/data/sim64 > mim.log
grep mIoU work_dirs/mine/metrics.json
echo "The install from $2 works."
