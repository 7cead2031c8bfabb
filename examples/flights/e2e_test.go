package main

import (
	"testing"

	"github.com/weirstream/weir/internal/clustertest/parity"
)

func TestWorkersGiveTheEmbeddedResults(t *testing.T) { parity.Example(t, Build) }
