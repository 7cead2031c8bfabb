package app

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weirstream/weir/spec"
)

// flags are those of the commands.
type flags struct {
	spec, state                 pathFlag
	brokers                     pathFlag
	logLevel                    levelFlag
	until                       untilFlag
	sources, sinks, sets, skips []string
	listen                      addressFlag
	overwrite, yes              bool
}

// addSettingsTo adds those that every command has.
func (f *flags) addSettingsTo(command *cobra.Command) {
	set := command.Flags()
	set.SortFlags = false
	set.Var(&f.spec, "spec", "read settings from a YAML `FILE`, which the other flags override")
	set.StringArrayVar(&f.sets, "set", nil, "set a spec key, as `PATH=VALUE`, such as runtime.tasks=4")
	set.Var(&f.brokers, "brokers", "use the Kafka brokers in a `LIST` of HOST:PORT, with commas between them")
	set.Var(&f.logLevel, "log-level", "log from this `LEVEL` up: debug, info, warn or error")
}

// addBindingsTo adds those that say where a pipeline keeps things, too.
func (f *flags) addBindingsTo(command *cobra.Command) {
	f.addSettingsTo(command)
	set := command.Flags()
	// Arrays rather than slices, which would split a value at its commas.
	set.StringArrayVar(&f.sources, "source", nil, "bind a source, as `NAME=WHERE`: a file, a glob, - for standard input or kafka:TOPIC")
	set.StringArrayVar(&f.sinks, "sink", nil, "bind a sink, as `NAME=WHERE`: a file, - for standard output, kafka:TOPIC or discard:")
	set.Var(&f.state, "state", "keep the state in `DIR`, which makes the run resumable")
}

func (f *flags) addTo(command *cobra.Command) {
	f.addBindingsTo(command)
	set := command.Flags()
	set.Var(&f.until, "until", "`WHEN` the run is over: end, caught-up or stopped (default end, and on Kafka stopped)")
	set.BoolVar(&f.overwrite, "overwrite", false, "replace output files that this state did not write")
	set.StringArrayVar(&f.skips, "skip", nil, "make a dead letter of the record with this `ID`")
	set.Var(&f.listen, "listen", "serve the status page, metrics and probes on `HOST:PORT`; other machines need $WEIR_TOKEN for the page")
}

// config reads the spec file and lays the flags over it.
func (f *flags) config(declared spec.Names) (Config, error) {
	settings := &spec.Spec{}
	var mistakes []error
	if f.spec != "" {
		if loaded, err := spec.Load(string(f.spec)); err != nil {
			mistakes = append(mistakes, err)
		} else {
			settings = loaded
		}
	}
	for _, set := range f.sets {
		if path, value, ok := strings.Cut(set, "="); ok && !strings.Contains(path, "://") {
			mistakes = append(mistakes, settings.Set(path, value))
		} else {
			mistakes = append(mistakes, fmt.Errorf("--set %s: write PATH=VALUE, as in runtime.tasks=4", redacted(set)))
		}
	}
	mistakes = append(mistakes,
		bindingFlag{"source", "from", declared.Sources}.apply(f.sources, settings),
		bindingFlag{"sink", "to", declared.Sinks}.apply(f.sinks, settings))
	if f.brokers != "" {
		settings.Kafka.Brokers = strings.FieldsFunc(string(f.brokers), func(r rune) bool { return r == ',' || r == ' ' })
	}
	config := Config{Spec: settings, State: string(f.state), Until: Until(f.until), Overwrite: f.overwrite, Skip: f.skips}
	return config, usage(mistakes...)
}

// A bindingFlag is --source or --sink, each of which is short for one key of the spec.
type bindingFlag struct {
	noun, key string
	declared  []string
}

func (b bindingFlag) apply(values []string, settings *spec.Spec) error {
	var errs []error
	isGiven := make([]bool, len(b.declared))
	for _, value := range values {
		name, where, hasName := strings.Cut(value, "=")
		i := slices.IndexFunc(b.declared, func(declared string) bool { return strings.EqualFold(declared, name) })
		var problem string
		switch {
		case !hasName || name == "" || strings.ContainsAny(name, `:/\`):
			name, problem = redacted(value), fmt.Sprintf("write NAME=WHERE, as in --%s %s=FILE", b.noun, b.declared[0])
		case i < 0:
			problem = fmt.Sprintf("the pipeline has no such %s; it declares %s", b.noun, strings.Join(b.declared, ", "))
		case where == "":
			problem = "nothing follows the =; name a file"
		case isGiven[i] && b.noun == "source":
			problem = "it is given twice; to read several files, use one glob"
		case isGiven[i]:
			problem = "it is given twice; a sink writes to one place"
		default:
			isGiven[i] = true
			errs = append(errs, settings.Set(b.noun+"s."+b.declared[i]+"."+b.key, where))
			continue
		}
		errs = append(errs, fmt.Errorf("--%s %s: %s", b.noun, name, problem))
	}
	return errors.Join(errs...)
}

// redacted cuts an argument short where an address starts, since that may hold a password.
func redacted(argument string) string {
	for _, separator := range []string{"://", ":"} {
		if before, _, found := strings.Cut(argument, separator); found {
			return before + separator + "..."
		}
	}
	return argument
}

// A pathFlag cannot be empty, so that an unset shell variable does not pass for a missing flag.
type pathFlag string

func (p *pathFlag) String() string { return string(*p) }
func (*pathFlag) Type() string     { return "path" }

func (p *pathFlag) Set(path string) error {
	if strings.Trim(path, ", ") == "" {
		return errors.New("it is empty")
	}
	*p = pathFlag(path)
	return nil
}

type untilFlag Until

func (u *untilFlag) String() string { return Until(*u).String() }
func (*untilFlag) Type() string     { return "when" }

func (u *untilFlag) Set(word string) error {
	for until, known := range untils {
		if known.word == word && word != "" {
			*u = untilFlag(until)
			return nil
		}
	}
	return errors.New("use end, caught-up or stopped")
}

type levelFlag slog.Level

func (l *levelFlag) String() string { return strings.ToLower(slog.Level(*l).String()) }
func (*levelFlag) Type() string     { return "level" }

func (l *levelFlag) Set(word string) error {
	if (*slog.Level)(l).UnmarshalText([]byte(word)) != nil {
		return errors.New("use debug, info, warn or error")
	}
	return nil
}
