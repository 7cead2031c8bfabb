package spec

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"runtime"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// Load reads the spec in a YAML file.
func Load(path string) (*Spec, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, data)
}

// Parse reads a spec from YAML. The name is used in errors.
func Parse(name string, data []byte) (*Spec, error) {
	s := &Spec{}
	if err := yaml.Unmarshal(data, s); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return s, nil
}

// Set overrides the setting at a dotted path.
func (s *Spec) Set(path, value string) error {
	return yaml.Unmarshal([]byte("{"+strings.ReplaceAll(path, ".", ": {")+": "+value+strings.Repeat("}", strings.Count(path, ".")+1)), s)
}

// Clone returns a copy.
func (s *Spec) Clone() *Spec {
	if s == nil {
		return &Spec{}
	}
	c := *s
	c.Sources, c.Sinks, c.Steps, c.Resources = maps.Clone(s.Sources), maps.Clone(s.Sinks), maps.Clone(s.Steps), maps.Clone(s.Resources)
	return &c
}

// Names are the names that a pipeline declares.
type Names struct{ Sources, Sinks, Steps, Resources []string }

// Resolve returns a copy with the defaults filled in.
func (s *Spec) Resolve(declared Names) (*Spec, error) {
	c := s.Clone()
	if c.Sources == nil {
		c.Sources = map[string]Source{}
	}
	for _, name := range declared.Sources {
		source := c.Sources[name]
		source.MaxAhead = cmp.Or(source.MaxAhead, time.Hour)
		c.Sources[name] = source
	}
	r := &c.Runtime
	r.Tasks = cmp.Or(r.Tasks, min(runtime.GOMAXPROCS(0), 256))
	r.StateBudget = cmp.Or(r.StateBudget, 256<<20)
	r.Epoch = cmp.Or(r.Epoch, time.Second)
	r.IdleEpoch = cmp.Or(r.IdleEpoch, 100*time.Millisecond)
	r.EpochBytes = cmp.Or(r.EpochBytes, 64<<20)
	r.StopTimeout = cmp.Or(r.StopTimeout, 30*time.Second)
	return c, nil
}

// DecodeParams fills a step's parameter structs.
func (s *Spec) DecodeParams(step string, into ...any) error {
	return fill(s.Steps[step].Params, into...)
}

// DecodeResource fills a resource's configuration.
func (s *Spec) DecodeResource(name string, into any) error { return fill(s.Resources[name], into) }

func fill(values Values, into ...any) error {
	if len(values) == 0 {
		return nil
	}
	text, err := yaml.Marshal(values)
	for _, target := range into {
		err = cmp.Or(err, yaml.Unmarshal(text, target))
	}
	return err
}

// String returns the size as a spec would give it.
func (b Bytes) String() string { return strconv.FormatInt(int64(b), 10) }
