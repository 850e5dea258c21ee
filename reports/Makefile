# Runs each experiment and writes its report. The data sets are downloaded, unless $XBENCH_DATA holds them.
# Finished results and tuning trials are kept, so after a stop the same command carries on.
XBENCH ?= ../.venv/bin/xbench
RESULTS ?= ../xbench-results/reports
# The files of core/ to run. The published report has the first alone.
STAGES ?= experiment others psp tuned tuned-psp
# More flags for `xbench run`, as in `make core FLAGS="-d bibtex -d us-bills"`.
FLAGS ?=

.PHONY: all core encoders papers dry-run
all: core encoders papers

# Status 1 means that some learner failed or passed a limit, which the report then says.
run = $(XBENCH) run $@/$(1).toml --out $(RESULTS)/$@ $(FLAGS) || [ $$? = 1 ]
# xbench replaces only files that it knows to be its own, and these may be from another machine or release.
remove_report = rm -f $@/README.md $@/README-*.svg $@/index.html

core:
	for stage in $(STAGES); do $(call run,$$stage) || exit; done
	$(remove_report)
	$(XBENCH) report $(RESULTS)/$@ --brief -o $@/README.md
	$(XBENCH) report $(RESULTS)/$@ -o $@/index.html

encoders papers:
	$(call run,experiment)
	$(remove_report)
	$(XBENCH) report $(RESULTS)/$@ --brief --metrics P@1,PSP@5 -o $@/README.md

dry-run:
	for stage in $(STAGES); do $(XBENCH) run core/$$stage.toml --out $(RESULTS)/core $(FLAGS) --dry-run || exit; done
