package task

import (
	"fmt"
	"math/bits"

	"github.com/weirstream/weir/deadletter"
	"github.com/weirstream/weir/internal/keys"
)

// A Partition is what the core remembers of a source partition, from epoch to epoch.
type Partition struct {
	Watermark int64
	// AnyDecoded and Undecodable, the latest run of such records, show a file to be the wrong one.
	AnyDecoded  bool
	Undecodable int
	// Refusal is why the first record of that run was refused.
	Refusal string
}

// PartitionRoute places a source partition among the tasks. Reversing the bits of its number
// spreads even two or three partitions evenly, which a hash would not.
func PartitionRoute(number uint32) keys.Route { return keys.Route(bits.Reverse32(number)) }

// A PartitionKey is the key of the records of one source partition.
type PartitionKey struct{ Source, Name string }

// Key returns the key of a partition's records.
func (o Origin) Key() PartitionKey { return PartitionKey{o.Source, o.Partition} }

var partitionKeys, _ = keys.For[PartitionKey]()

// Route returns the route of a partition's key.
func (o Origin) Route() keys.Route {
	_, route := partitionKeys.AppendRouted(nil, new(o.Key()))
	return route
}

const maxUndecodableRun = 1000

// Mark takes a partition's next decoded chunk, and moves its watermark past it.
func (s *Source) Mark(p *Partition, origin Origin, c *Chunk) error {
	c.start = p.Watermark
	p.Watermark = max(p.Watermark, s.WatermarkAt(c.newest))

	next, letters := c.From, c.letters
	for _, i := range c.undecodable {
		if i > next {
			p.AnyDecoded, p.Undecodable = true, 0
		}
		for letters[0].Reason != deadletter.Undecodable {
			letters = letters[1:]
		}
		if p.Undecodable++; p.Undecodable == 1 {
			p.Refusal = origin.at(letters[0].meta.Offset) + ": " + letters[0].Error
		}
		if p.Undecodable >= maxUndecodableRun && !s.AllowUndecodable {
			return s.wrongInput(p, fmt.Sprintf("%d records in a row of %s do not decode", p.Undecodable, origin.Partition))
		}
		next, letters = i+1, letters[1:]
	}
	if c.To > next {
		p.AnyDecoded, p.Undecodable, p.Refusal = true, 0, ""
	}
	return nil
}

// End checks a partition that has been read to its end.
func (s *Source) End(p *Partition, origin Origin) error {
	if origin.File && !p.AnyDecoded && p.Undecodable > 0 && !s.AllowUndecodable {
		return s.wrongInput(p, "nothing in "+origin.Partition+" decodes")
	}
	return nil
}

func (s *Source) wrongInput(p *Partition, sign string) error {
	return fmt.Errorf("source %q: %s, so it seems to be the wrong input for this pipeline (%s); "+
		"if it is the right one, set sources.%[1]s.allow_undecodable=true to make dead letters of them",
		s.Node.Name, sign, p.Refusal)
}
