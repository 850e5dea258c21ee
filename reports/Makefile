# Runs each experiment and writes its report. $XBENCH_DATA must hold the data sets.
XBENCH ?= ../.venv/bin/xbench
RESULTS ?= ../xbench-results/reports

.PHONY: all supplement slides reproduction
all: supplement slides reproduction

# Status 1 means that some learner failed, which the report then says.
run = $(XBENCH) run $(1) --out $(RESULTS)/$@ || [ $$? = 1 ]

supplement:
	$(call run,supplement/experiment.toml)
	$(XBENCH) report $(RESULTS)/$@ --metrics PSP,PSnDCG-matlab,P,nDCG -o supplement/README.md

slides:
	$(call run,slides/experiment.toml)
	$(XBENCH) report $(RESULTS)/$@ -o slides/README.md

reproduction:
	$(call run,reproduction/repository.toml)
	$(call run,reproduction/eurlex-labels.toml)
	$(XBENCH) report $(RESULTS)/$@ --metrics P@1,PSP@5 -o reproduction/README.md
