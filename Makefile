PYTHON ?= $(firstword $(shell command -v python3.11 || command -v python3.12) python3)
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt

.PHONY: install demo test oracle

install: .venv/installed

demo: install
	$(BIN)/mmuda demo

test: oracle
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -q

# The CPU build of spconv would overwrite a CUDA build, so it is added only where there is none.
# It has wheels for few platforms; without it, the tests that compare with it skip.
oracle: install
	@$(BIN)/python -c 'import spconv' 2>/dev/null || $(INSTALL) -e '.[oracle]' || true

# mim looks for tools/ and configs/ inside the package in site-packages, hence the links.
.venv/installed: setup.cfg constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info[:2] in ((3, 11), (3, 12)) or sys.exit( \
		"The pinned packages need Python 3.11 or 3.12. Run: make PYTHON=/path/to/python3.11")'
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	@echo 'Installing; this takes a few minutes the first time.'
	$(INSTALL) -e '.[lite,dev]'
	ln -sfn ../configs mmuda_plugin/configs
	ln -sfn ../tools mmuda_plugin/tools
	ln -sfn "$(CURDIR)/mmuda_plugin" "$$($(BIN)/python -c 'import site; print(site.getsitepackages()[0])')/mmuda_plugin"
	touch $@
