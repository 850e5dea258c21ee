PYTHON ?= python3
BIN := .venv/bin
# uv installs in seconds what takes pip minutes. pip is the fallback, as only it reads pip.conf.
# Without bytecode, where Python may not write it, every learner's process would compile SciPy's source afresh.
install = $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python $(1) || $(BIN)/python -m pip install --quiet $(1)

.PHONY: run install test test-bounds lint benchmark

run: install
	$(BIN)/xbench run

install: .venv/.installed

test: .venv/.installed-for-tests
	$(BIN)/pytest --numprocesses 2 --dist loadfile -ra --durations 20

# Checked kernels are never cached, so these are the tests that reach the most kernels for the least compiling.
test-bounds: .venv/.installed-for-tests
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest --numprocesses 2 --dist loadfile -k 'not authors and not xr_linear' \
		tests/plugins/kernels $(addprefix tests/plugins/learners/test_,forests_kernels.py label_tree.py pdsparse.py)

lint: .venv/.installed-for-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

benchmark: .venv/.installed-for-tests
	$(BIN)/python -m benchmarks $(PARTS)

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "xbench needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv

.venv/.installed: pyproject.toml | $(BIN)/uv
	$(call install,--editable .)
	@$(BIN)/python -m compileall -q xbench plugins
	@touch $@

# The peers are compiled code, with no wheel for some systems. Their tests skip without them.
.venv/.installed-for-tests: pyproject.toml | $(BIN)/uv
	$(call install,--editable '.[test]' --editable '.[lint]')
	-$(call install,--editable '.[peers]')
	@$(BIN)/python -m compileall -q xbench plugins
	@touch $@ .venv/.installed
