package weirtest

import "slices"

// A shrinker looks for a smaller scenario with the same finding.
type shrinker struct {
	*simulation
	best  scenario
	run   *simRun
	found *finding
	// budget is how many more runs it may make. Counting runs, not time, keeps the result the same
	// on any machine.
	budget int
}

// otherSeeds is how many schedules are tried on fewer records, for which the old one may mean nothing.
const otherSeeds = 30

func (s *simulation) shrink(c scenario, run *simRun, found *finding) (scenario, *finding) {
	s.t.Helper()
	k := &shrinker{simulation: s, best: c, run: run, found: found, budget: 4000}
	for size := len(c.Records); size > 0; {
		before := len(k.best.Records)
		k.dropRecords(size)
		if size > 1 || len(k.best.Records) == before {
			size = min(size/2, len(k.best.Records))
		}
	}
	k.dropFaults()
	return k.best, k.found
}

func (k *shrinker) keeps(c scenario) bool {
	if k.budget -= 1 + len(c.Records)/100; k.budget < 0 {
		return false
	}
	run, found := k.examine(c)
	if found == nil || found.check != k.found.check || found.where != k.found.where {
		return false
	}
	k.best, k.run, k.found = run.scenario, run, found
	return true
}

// dropRecords tries to leave out each run of so many records.
func (k *shrinker) dropRecords(size int) {
	for from := 0; from < len(k.best.Records) && size < len(k.best.Records); {
		all := k.best.Records
		fewer := slices.Concat(all[:from], all[min(from+size, len(all)):])
		isKept := k.keeps(scenario{Seed: k.best.Seed, Records: fewer})
		for i := uint64(1); i <= otherSeeds && !isKept && k.best.Seed != 0; i++ {
			isKept = k.keeps(scenario{Seed: i, Records: fewer})
		}
		if !isKept {
			from += size
		}
	}
}

// dropFaults spares each fault that the finding does not need, and then looks for a shorter story.
func (k *shrinker) dropFaults() {
	if k.best.Seed == 0 {
		return
	}
	k.budget = max(k.budget, 200)
	for seed, records := uint64(1), k.best.Records; seed <= 2*otherSeeds; seed++ {
		best, run, found := k.best, k.run, k.found
		isShorter := func() bool { return len(k.run.faults)*1000+k.run.rounds < len(run.faults)*1000+run.rounds }
		if k.keeps(scenario{Seed: seed, Records: records}) && !isShorter() {
			k.best, k.run, k.found = best, run, found
		}
	}
	for i := len(k.run.faults) - 1; i >= 0; i = min(i, len(k.run.faults)) - 1 {
		fewer := k.best
		fewer.Spared |= 1 << k.run.faults[i].ordinal
		k.keeps(fewer)
	}
}
