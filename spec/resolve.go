package spec

import (
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"strings"
)

// Names are the names that a pipeline declares. None holds a dot, and no two of a kind differ only
// in letter case.
type Names struct{ Sources, Sinks, Steps, Resources []string }

// A section is a map in Spec, with the field of Names that has the same name and lists its keys.
type section struct {
	key, noun       string
	inSpec, inNames []int
}

var sections = func() (all []section) {
	for names := range reflect.TypeFor[Names]().Fields() {
		settings, _ := reflect.TypeFor[Spec]().FieldByName(names.Name)
		key, _ := taggedKey(settings)
		all = append(all, section{key, strings.TrimSuffix(key, "s"), settings.Index, names.Index})
	}
	return all
}()

// Resolve fits the spec, which may be nil, to a pipeline. In the copy that it returns, names are
// spelled as the pipeline declares them, every source has an entry, and zero fields other than ID
// have their defaults.
//
// The error lists every name that the pipeline does not declare and every value out of range.
func (s *Spec) Resolve(declared Names) (*Spec, error) {
	resolved := s.Clone()
	settings := reflect.ValueOf(resolved).Elem()
	var ps problems
	if s != nil {
		resolved.checkRanges(&ps)
		for _, sec := range sections {
			names, _ := reflect.TypeAssert[[]string](reflect.ValueOf(declared).FieldByIndex(sec.inNames))
			sec.respell(settings.FieldByIndex(sec.inSpec), names, s.written, &ps)
		}
	}
	if err := ps.err(); err != nil {
		return nil, err
	}

	if resolved.Sources == nil {
		resolved.Sources = make(map[string]Source, len(declared.Sources))
	}
	for _, name := range declared.Sources {
		if _, ok := resolved.Sources[name]; !ok {
			resolved.Sources[name] = Source{}
		}
	}
	fillDefaults(settings)
	if resolved.Runtime.Tasks == 0 {
		resolved.Runtime.Tasks = min(runtime.GOMAXPROCS(0), maxTasks())
	}
	return resolved, nil
}

func maxTasks() int {
	for _, s := range settingsOf(reflect.TypeFor[Runtime]()) {
		if s.Name == "Tasks" {
			return int(s.max.Int())
		}
	}
	panic("spec: Runtime has no field Tasks")
}

// respell moves each entry of a map to the name that the pipeline declares for it.
func (sec section) respell(byName reflect.Value, declared []string, written *node, ps *problems) {
	if byName.Len() == 0 {
		return
	}
	keys := byName.MapKeys()
	slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
	givenAs := make([]string, len(declared))
	for _, key := range keys {
		name := key.String()
		i := slices.IndexFunc(declared, func(d string) bool { return d == name || fold(d) == fold(name) })
		switch {
		case i < 0:
			ps.add(written.find(sec.key, name).at, nil,
				"the pipeline has no %s named %s; %s", sec.noun, quoteKey(name), sec.advise(name, declared))
			continue
		case givenAs[i] != "":
			ps.duplicate(entry{key: givenAs[i]}, entry{key: name}, path{sec.key})
		case declared[i] != name:
			byName.SetMapIndex(reflect.ValueOf(declared[i]), byName.MapIndex(key))
			byName.SetMapIndex(key, reflect.Value{})
		}
		givenAs[i] = name
	}
}

func (sec section) advise(name string, declared []string) string {
	if len(declared) == 0 {
		return "it declares none, so remove this one"
	}
	if best, likely := nearest(name, declared); likely {
		return fmt.Sprintf("did you mean %q?", best)
	}
	return "it declares " + strings.Join(slices.Sorted(slices.Values(declared)), ", ")
}
