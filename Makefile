PYTHON ?= $(firstword $(shell command -v python3.11 || command -v python3.12) python3)
CONDA ?= micromamba
BIN := .venv/bin
CLASSIC := .venv-classic/bin
PIP := -m pip install --quiet --disable-pip-version-check
INSTALL := $(BIN)/python $(PIP) -c constraints.txt
# Many tests compare bit for bit, which a GPU does not repeat. test-gpu has those that need one.
ON_CPU := OMP_NUM_THREADS=1 CUDA_VISIBLE_DEVICES=
PYTEST := -m pytest -q -n 2

# mim looks for tools/ and configs/ inside the package in site-packages.
define link_for_mim
ln -sfn ../configs mmuda_plugin/configs
ln -sfn ../tools mmuda_plugin/tools
ln -sfn "$(CURDIR)/mmuda_plugin" "$$($(1) -c 'import site; print(site.getsitepackages()[0])')/mmuda_plugin"
endef

.PHONY: install demo test test-gpu test-install test-classic oracle

install: .venv/installed

demo: install
	$(BIN)/mmuda demo

test: oracle
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(ON_CPU) $(BIN)/python $(PYTEST)

test-gpu: install
	@$(BIN)/python -c 'import sys, torch; torch.cuda.is_available() or sys.exit("torch finds no GPU.")'
	$(BIN)/python -m pytest -q -m cuda
	$(BIN)/python benchmarks/speed.py --amp

test-install:
	tests/install.sh $(PYTHON) wheel
	tests/install.sh $(PYTHON) git

test-classic: .venv-classic/installed
	$(ON_CPU) $(CLASSIC)/python $(PYTEST)

# The CPU build of spconv would overwrite a CUDA build, so it is added only where there is none.
# It has wheels for few platforms; without it, the tests that compare with it skip.
# A CPU build of torch has no Triton, whose interpreter runs our GPU kernels in the tests.
oracle: install
	@$(BIN)/python -c 'import spconv' 2>/dev/null || $(INSTALL) -e '.[oracle]' || true
	@$(BIN)/python -c 'import triton' 2>/dev/null || $(INSTALL) triton==3.9.0 || true

.venv/installed: setup.cfg constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info[:2] in ((3, 11), (3, 12)) or sys.exit( \
		"The pinned packages need Python 3.11 or 3.12. Run: make PYTHON=/path/to/python3.11")'
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	@echo 'Installing; this takes a few minutes the first time.'
	$(INSTALL) -e '.[lite,dev]'
	$(call link_for_mim,$(BIN)/python)
	touch $@

# What most OpenMMLab users have: compiled mmcv 2.1.0, torch 2.1, Python 3.10. Nothing is pinned,
# so that pip does what it would do for them. It must leave every file of their mmcv alone.
.venv-classic/installed: setup.cfg
	test -x $(CLASSIC)/python || $(CONDA) create -y -q -p "$(CURDIR)/.venv-classic" \
		-c conda-forge 'mmcv=2.1.0=cpu*' python=3.10 pip
	find .venv-classic/lib/python3.10/site-packages/mmcv -type f ! -name '*.pyc' \
		-exec sha256sum {} + > .venv-classic/mmcv.sha256
	$(CLASSIC)/python $(PIP) -e '.[dev]'
	sha256sum --check --quiet .venv-classic/mmcv.sha256
	$(CLASSIC)/python -c 'import torch, mmcv._ext; assert torch.__version__.startswith("2.1.")'
	$(call link_for_mim,$(CLASSIC)/python)
	touch $@
