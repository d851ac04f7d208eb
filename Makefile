# Each target first installs what it needs into $(VENV). scripts/setup-env picks the TFX line.
VENV ?= .venv
BIN := $(VENV)/bin
KERNEL := $(wildcard $(addprefix src/tfx_dataview/kernel/*.,pyx pxd h))
WORKERS ?= 2
PYTEST := $(BIN)/python -m pytest --numprocesses=$(WORKERS) --dist=worksteal
# With it, every process would compile this package again, and pytest its tests.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slow fuzz lint bench

demo: $(VENV)/.demo
	$(BIN)/tfx-dataview demo

test: $(VENV)/.dev
	$(PYTEST) -m "not slow"

test-slow: $(VENV)/.dev
	scripts/find-moto
	$(PYTEST) -m slow

fuzz: $(VENV)/.dev
	PYTHON=$(BIN)/python scripts/fuzz $(FUZZ_ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

BENCHMARKS := statistics_speed statistics_tables statistics_scaling statistics_shapes \
	statistics_component example_gen join transform evaluator first_model daily_run demo_stages \
	proto_tables proto_decoding example_decoding reading torch_loading bucket_reading startup \
	validation_rates validation_cost judgement_rates

bench: $(VENV)/.dev
	for name in $(BENCHMARKS); do $(BIN)/python benchmarks/$$name.py || exit; done

$(VENV)/.demo: pyproject.toml uv.lock $(KERNEL)
	scripts/setup-env $(VENV) --extra demo --no-default-groups $(SETUP_ARGS)
	touch $@

$(VENV)/.dev: pyproject.toml uv.lock $(KERNEL)
	scripts/setup-env $(VENV) --all-extras --all-groups $(SETUP_ARGS)
	touch $@ $(VENV)/.demo
