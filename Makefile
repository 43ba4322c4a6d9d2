# Every target sets up .venv first. A torch that $(PYTHON) already has is used as it is.
PYTHON ?= python3
TORCH ?= torch==2.13.0
DATA ?= conll03
RUNS ?= runs
PY := .venv/bin/python
PIP := $(PY) -m pip install --quiet --disable-pip-version-check
SMALL := --data sample/news --vectors none --recipe compact --hidden 64 --batch-size 8 --dropout 0.25
FIND_TORCH := import pathlib, torch; print(pathlib.Path(torch.__file__).parents[1])

.PHONY: demo demo-adversarial test lint train bundle reproduce tables figures bench

demo: .venv/ready
	@echo "== The bundled model"
	$(PY) detect.py --format brackets --lines support/sample/unseen.txt
	@echo "== A new model, trained on the sample"
	rm -rf runs/demo
	$(PY) train.py $(SMALL) --epochs 25 --patience 10 --out runs/demo
	@echo "== That is only a sample of a few hundred model-labelled sentences, so its"
	@echo "== score says nothing of real text. The new model on sentences it never saw:"
	$(PY) detect.py --format brackets --lines support/sample/unseen.txt --model runs/demo

demo-adversarial: .venv/ready
	rm -rf runs/demo-adversarial
	$(PY) train.py $(SMALL) --epochs 10 --adversarial --target sample/social --out runs/demo-adversarial
	@echo "== That is only a sample: docs/results.md has the figures on real corpora."

test: .venv/pytest .venv/hypothesis
	$(PY) -m pytest $(ARGS)

lint: .venv/ruff .venv/mypy .venv/hatchling
	$(PY) -m ruff check .
	$(PY) -m ruff format --check .
	$(PY) -m mypy

train: .venv/ready
	$(PY) train.py --data $(DATA) $(ARGS)

bundle: .venv/transformers
	$(PY) -m experiments.bundle --runs $(RUNS)

reproduce: .venv/transformers .venv/python-crfsuite
	$(PY) -m experiments.reproduce --runs $(RUNS) $(ARGS)

tables: .venv/ready
	$(PY) -m experiments.tables $(ARGS)

figures: .venv/scikit-learn .venv/matplotlib
	$(PY) -m experiments.tsne --runs $(RUNS)
	$(PY) detect.py --svg docs/pointer.svg --text "Michael Jeffrey Jordan was born in Brooklyn, New York."

bench: .venv/ready
	$(PY) -m experiments.bench $(ARGS)

.venv/ready:
	$(PYTHON) -m venv .venv
	@if found=$$($(PYTHON) -c '$(FIND_TORCH)' 2>/dev/null); then \
	  echo "using the torch in $$found"; \
	  echo "$$found" > "$$($(PY) -c 'import site; print(site.getsitepackages()[0])')/torch.pth"; \
	else echo "installing $(TORCH)"; $(PIP) '$(TORCH)'; fi
	$(PIP) 'torch>=2.4' 'numpy>=1.24'
	@touch $@

# .venv/NAME stands for the package NAME.
.venv/%: | .venv/ready
	$(PIP) $*
	@touch $@
