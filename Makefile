# Every target sets up .venv first. A torch that $(PYTHON) already has is used as it is.
PYTHON ?= python3
TORCH ?= torch==2.13.0
DATA ?= conll03
RUNS ?= runs
PY := .venv/bin/python
INSTALL := $(PY) -m pip install --disable-pip-version-check
PIP := $(INSTALL) --quiet
SMALL := --data sample/news --vectors bundled --recipe compact --hidden 64 --batch-size 8 --dropout 0.25
FIND_TORCH := import pathlib, torch; print(pathlib.Path(torch.__file__).parents[1])

.PHONY: demo demo-adversarial test lint train bundle reproduce tables curves figures bench linking

demo: .venv/ready
	@echo "== The bundled model"
	$(PY) detect.py --format brackets --lines support/sample/unseen.txt
	@echo "== A new model, trained on the sample"
	rm -rf runs/demo
	OMP_NUM_THREADS=1 $(PY) train.py $(SMALL) --epochs 12 --patience 12 --out runs/demo
	@echo "== That is only a sample of a few hundred model-labelled sentences, so its"
	@echo "== score says nothing of real text. The new model on sentences it never saw:"
	$(PY) detect.py --format brackets --lines support/sample/unseen.txt --model runs/demo

demo-adversarial: .venv/ready
	$(PY) -m experiments.demo_adversarial

test: .venv/pytest .venv/hypothesis
	$(PY) -m pytest -m '' $(ARGS)

lint: .venv/ruff .venv/mypy .venv/hatchling
	$(PY) -m ruff check .
	$(PY) -m ruff format --check .
	$(PY) -m mypy

train: .venv/ready
	$(PY) train.py --data $(DATA) $(ARGS)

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
	@$(PYTHON) -c 'import sys; sys.version_info < (3, 10) and sys.exit("error: this needs Python 3.10 or later, not " + sys.version.split()[0] + "; name one, as in make PYTHON=python3.12")'
	$(PYTHON) -m venv --clear .venv
	@if found=$$($(PYTHON) -c '$(FIND_TORCH)' 2>/dev/null); then \
	  echo "using the torch in $$found"; \
	  echo "$$found" > "$$($(PY) -c 'import site; print(site.getsitepackages()[0])')/torch.pth"; \
	else echo "installing $(TORCH); with CUDA that is about 3 GB (the README has the CPU build)"; \
	  $(INSTALL) '$(TORCH)' || { echo "trying any torch from 2.4 on"; $(INSTALL) 'torch>=2.4'; }; fi
	$(PIP) 'torch>=2.4' 'numpy>=1.24'
	@touch $@

.venv/transformers: | .venv/ready
	$(PIP) 'transformers>=4.56' 'torch>=2.6'
	@touch $@

# .venv/NAME stands for the package NAME.
.venv/%: | .venv/ready
	$(PIP) $*
	@touch $@
