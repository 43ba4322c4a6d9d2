# Every target sets up .venv first. One that is already there is used, and never cleared.
# So is a torch that it has, or else one that $(PYTHON) has.
PYTHON ?= python3
TORCH ?= torch==2.13.0
DATA ?= conll03
RUNS ?= runs
LAB ?= lab
PY := .venv/bin/python
INSTALL := $(PY) -m pip install --disable-pip-version-check
PIP := $(INSTALL) --quiet
SMALL := --data sample/news --vectors bundled --recipe compact --hidden 64 --batch-size 8 --dropout 0.25
# The first of runs/demo, runs/demo-2, ... that is free, so that nothing is removed.
DEMO := $(shell out=runs/demo; n=1; while [ -e $$out ]; do n=$$((n + 1)); out=runs/demo-$$n; done; echo $$out)
FIND_TORCH := import pathlib, torch; print(pathlib.Path(torch.__file__).parents[1])
CHECK_PYTHON := import sys; sys.version_info < (3, 10) and sys.exit("error: this needs Python 3.10 or later, and " + sys.executable + " is " + sys.version.split()[0] + "; name one for a new .venv, as in make PYTHON=python3.12")
CHECK_TORCH := import sys, torch; torch.__version__ < "2.4" and sys.exit("the torch of " + sys.executable + " is " + torch.__version__ + ", and this needs 2.4 or later")
CHECK_MAC := import platform, sys; (sys.platform, platform.machine()) == ("darwin", "x86_64") and sys.exit("error: this needs torch 2.4 or later, which is not built for Intel Macs")

.PHONY: demo demo-adversarial lab test lint train bundle reproduce tables curves figures bench linking

demo: .venv/ready
	@echo "== The bundled model"
	$(PY) detect.py --format brackets --lines support/sample/unseen.txt
	@echo "== A new model, trained on the sample"
	OMP_NUM_THREADS=1 $(PY) train.py $(SMALL) --epochs 12 --patience 12 --out $(DEMO)
	@echo "== That is only a sample of a few hundred model-labelled sentences, so its"
	@echo "== score says nothing of real text. The new model on sentences it never saw:"
	$(PY) detect.py --format brackets --lines support/sample/unseen.txt --model $(DEMO)

demo-adversarial: .venv/ready
	$(PY) -m experiments.demo_adversarial

lab: .venv/pytest .venv/hypothesis
	$(PY) -m docs.make_lab "$(LAB)"

test: .venv/pytest .venv/hypothesis
	$(PY) -m pytest -m '' $(ARGS)

lint: .venv/ruff .venv/mypy .venv/hatchling
	$(PY) -m ruff check .
	$(PY) -m ruff format --check .
	$(PY) -m mypy

train: .venv/ready
	$(PY) train.py --data "$(DATA)" $(ARGS)

bundle: .venv/transformers
	$(PY) -m experiments.bundle --runs $(RUNS) $(ARGS)

reproduce: .venv/transformers .venv/python-crfsuite
	$(PY) -m experiments.reproduce --runs $(RUNS) $(ARGS)

tables: .venv/ready
	$(PY) -m experiments.tables $(ARGS)

curves: .venv/matplotlib
	$(PY) -m experiments.tables.curves $(ARGS)

linking: .venv/ready
	$(PY) -m experiments.bench.linking

figures: .venv/scikit-learn .venv/matplotlib
	$(PY) -m experiments.tables.tsne --runs $(RUNS) --out docs/tsne.png
	$(PY) -m experiments.tables.curves --out docs/curves.png experiments/results/wnut17-paper-1.json experiments/results/wnut17-paper-toll-1.json
	$(PY) -m experiments.tables.lower_case_curves
	$(PY) detect.py --svg docs/pointer.svg --text "Michael Jeffrey Jordan was born in Brooklyn, New York."

bench: .venv/threadpoolctl
	$(PY) -m experiments.bench $(ARGS)

.venv/ready:
	@test -x $(PY) || { $(PYTHON) -c '$(CHECK_PYTHON)' && $(PYTHON) -m venv .venv; }
	@$(PY) -c '$(CHECK_PYTHON)'
	@$(PY) -m pip --version >/dev/null 2>&1 || $(PY) -m ensurepip >/dev/null
	@if found=$$($(PY) -c '$(FIND_TORCH)' 2>/dev/null); then \
	  $(PY) -c '$(CHECK_TORCH)' && echo "using the torch in $$found"; \
	elif found=$$($(PYTHON) -c '$(FIND_TORCH)' 2>/dev/null) && $(PYTHON) -c '$(CHECK_TORCH)' \
	  && [ "$$($(PYTHON) -V)" = "$$($(PY) -V)" ]; then \
	  echo "using the torch in $$found"; \
	  echo "$$found" > "$$($(PY) -c 'import site; print(site.getsitepackages()[0])')/torch.pth"; \
	else $(PY) -c '$(CHECK_MAC)' || exit; \
	  echo "installing $(TORCH); with CUDA that is about 3 GB (the README has the CPU build)"; \
	  $(INSTALL) '$(TORCH)' || { echo "trying any torch from 2.4 on"; $(INSTALL) 'torch>=2.4'; }; fi
	$(PIP) 'numpy>=1.24'
	@touch $@

.venv/transformers: | .venv/ready
	$(PIP) 'transformers>=4.56' 'torch>=2.6'
	@touch $@

# .venv/NAME stands for the package NAME.
.venv/%: | .venv/ready
	$(PIP) $*
	@touch $@
