PYTHON ?= python3
# VENV= (empty) uses PYTHON as it is and installs nothing.
VENV ?= .venv

# The GPU extra that suits the driver, if there is one.
DRIVER_CUDA := $(shell nvidia-smi 2>/dev/null | sed -n 's/.*CUDA Version: *\([0-9]*\).*/\1/p')
GPU_EXTRA := $(if $(DRIVER_CUDA),$(if $(filter 12,$(DRIVER_CUDA)),gpu-cuda12,gpu))

RUN := PYTHONPATH=$(CURDIR)/.dev$(if $(PYTHONPATH),:$(PYTHONPATH)) $(if $(VENV),$(VENV)/bin/python,$(PYTHON))
PRODUCT := .dev/pixmill $(if $(VENV),$(VENV)/.product)
TOOLS := .dev/pixmill $(if $(VENV),$(VENV)/.tools)

.PHONY: demo test test-gpu lint bench clean

demo: $(PRODUCT)
	$(RUN) -m pixmill.cli run sample_data/photos demo_out/photos resize:short=256 equalize blur:5 crop:224

test: $(TOOLS)
	$(RUN) -m pytest -n auto --maxprocesses 4

test-gpu: $(TOOLS)
	$(RUN) -m pytest -m gpu --require-gpu -n auto --maxprocesses 8

lint: $(TOOLS)
	$(RUN) -m ruff check .
	$(RUN) -m ruff format --check .
	$(RUN) -m mypy

bench: $(TOOLS)
	$(RUN) benchmarks/kernels.py

clean:
	rm -rf .dev build dist demo_out *.egg-info

$(VENV)/.product: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python -m pip install --quiet --editable ".$(if $(GPU_EXTRA),[$(GPU_EXTRA)])"
	touch $@

$(VENV)/.tools: $(VENV)/.product
	$(VENV)/bin/python -m pip install --quiet --editable ".[dev,$(or $(GPU_EXTRA),nvrtc)]"
	touch $@

# The three source folders under their installed names, for mypy and for running without an install.
.dev/pixmill:
	mkdir -p $@
	for part in cli engine kernels; do ln -s ../../$$part $@/$$part; done
