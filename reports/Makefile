# Runs each experiment and writes its report. The data sets are downloaded, unless $XBENCH_DATA holds them.
XBENCH ?= ../.venv/bin/xbench
RESULTS ?= ../xbench-results/reports

.PHONY: all core encoders papers
all: core encoders papers

# Status 1 means that some learner failed or passed a limit, which the report then says.
run = $(XBENCH) run $@/$(1).toml --out $(RESULTS)/$@ || [ $$? = 1 ]

core:
	$(call run,experiment)
	$(call run,tuned)
	$(XBENCH) report $(RESULTS)/$@ --brief -o $@/README.md
	$(XBENCH) report $(RESULTS)/$@ -o $@/index.html

encoders:
	$(call run,experiment)
	$(XBENCH) report $(RESULTS)/$@ --brief --metrics P@1,PSP@5 -o $@/README.md

papers:
	$(call run,experiment)
	$(XBENCH) report $(RESULTS)/$@ --brief --metrics P@1,PSP@5 -o $@/README.md
