PYTHON ?= python3
# VENV= (empty) uses PYTHON as it is and installs nothing.
VENV ?= .venv

# The GPU extra that suits the driver, if there is one.
DRIVER_CUDA := $(shell nvidia-smi 2>/dev/null | sed -n 's/.*CUDA Version: *\([0-9]*\).*/\1/p')
GPU_EXTRA := $(if $(DRIVER_CUDA),$(if $(filter 12,$(DRIVER_CUDA)),gpu-cuda12,gpu))

export PYTHONPATH := $(CURDIR)/.dev$(if $(PYTHONPATH),:$(PYTHONPATH))
# Many images set it. The tests start hundreds of processes, and each would compile the source anew.
unexport PYTHONDONTWRITEBYTECODE
RUN := $(if $(VENV),$(VENV)/bin/python,$(PYTHON))
GPU_TESTS := $(RUN) -m pytest -m gpu --require-gpu
# It is given one process: several can stall as they start under it.
SANITIZER := compute-sanitizer --error-exitcode 1 --report-api-errors no
KERNEL_TESTS := tests/gpu/test_kernels.py tests/gpu/test_yuv_kernels.py tests/gpu/test_jpeg_encoder.py tests/gpu/test_jpeg_decoder.py
PRODUCT := .dev/pixmill $(if $(VENV),$(VENV)/.product)
TOOLS := .dev/pixmill $(if $(VENV),$(VENV)/.tools)

.PHONY: demo test test-gpu sanitize memcheck racecheck lint bench clean

demo: $(PRODUCT)
	$(RUN) -m pixmill.cli run sample_data/photos demo_out/photos resize:short=256 equalize blur:5 crop:224
	$(RUN) -m pixmill.cli run sample_data/clips demo_out/clips equalize blur:5
	$(RUN) -m pixmill.cli run sample_data/scans demo_out/scans gaussian:1 crop:64x64x32:outside=pad --volume

# Neighbouring tests need the same kernels and servers, so each process takes a stretch of them.
test: $(TOOLS)
	$(RUN) -m pytest -n auto --maxprocesses 4 --dist worksteal

test-gpu: $(TOOLS)
	$(GPU_TESTS) -n auto --maxprocesses 8 --dist worksteal

sanitize: memcheck racecheck

memcheck: $(TOOLS)
	$(SANITIZER) --tool memcheck $(GPU_TESTS) $(KERNEL_TESTS)

racecheck: $(TOOLS)
	$(SANITIZER) --tool racecheck $(GPU_TESTS) $(KERNEL_TESTS) -k "not gigabytes"

lint: $(TOOLS)
	$(RUN) -m ruff check .
	$(RUN) -m ruff format --check .
	$(RUN) -m mypy
	$(RUN) -c 'from importlinter.cli import lint_imports_command; lint_imports_command()' --no-cache

bench: $(TOOLS)
ifdef GPU_EXTRA
	$(if $(VENV),$(RUN) -m pip install --quiet torch)
	$(RUN) benchmarks/kernels.py
	$(RUN) benchmarks/jpeg_decoder.py
	$(RUN) benchmarks/folders.py --device gpu --steady --tenfold --shards --compare
	$(RUN) benchmarks/video.py --device gpu
	$(RUN) benchmarks/profiles.py --device gpu
endif
	$(RUN) benchmarks/compiling.py
	$(RUN) benchmarks/start.py
	$(RUN) benchmarks/cpu.py
	$(RUN) benchmarks/png_files.py
	$(RUN) benchmarks/folders.py --device cpu --shards
	$(RUN) benchmarks/video.py --device cpu
	$(RUN) benchmarks/profiles.py --device cpu
	$(RUN) benchmarks/labels.py
	$(RUN) benchmarks/rerun.py
	$(RUN) benchmarks/duplicates.py
	$(RUN) benchmarks/cluster.py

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
