PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test lint gpu

demo: .venv/installed
	@test -d data/demo || $(BIN)/python -m data_prep.demo --out data/demo
	$(BIN)/python recipes/demo.py
	$(BIN)/python -m tod.eval runs/demo --data data/demo
	@echo; echo 'A conversation about the generated restaurants:'
	@printf '%s\n' 你好，帮我找个餐厅。 想吃川菜。 最好在北城。 它的电话是什么？ 帮我预订，周五，4个人。 18:30到。 谢谢，再见。 \
		| $(BIN)/python -m tod.chat runs/demo --data data/demo

test: lint
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --quiet

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# make gpu DATA=corpus: the equivalence tests and the benchmarks, on CUDA
gpu: .venv/installed-dev
	$(if $(DATA),,$(error name a corpus: make gpu DATA=data/multiwoz-zh))
	$(BIN)/python -c 'import sys, torch; sys.exit(None if torch.cuda.is_available() else "torch sees no GPU")'
	$(INSTALL) '.[peers]'
	TOD_TEST_DEVICE=cuda $(BIN)/python -m pytest --quiet tests/training/test_equivalence.py tests/decoding
	for objective in ce rdrop rl; do \
		$(BIN)/python -m benchmarks.train --data $(DATA) --dialogues 40 --objective $$objective || exit; \
	done
	$(BIN)/python -m benchmarks.decode --data $(DATA) --dialogues 40 --engines ours textbook transformers ctranslate2

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: setup.cfg constraints.txt | $(BIN)/python
	$(INSTALL) .
	@touch $@

.venv/installed-dev: setup.cfg constraints.txt | $(BIN)/python
	$(INSTALL) '.[dev,serve,translate]'
	@touch $@ .venv/installed
