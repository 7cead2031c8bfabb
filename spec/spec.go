// Package spec holds the settings of a run: what a pipeline's sources and sinks are bound to, the
// parameters of its steps and resources, and how the runtime behaves.
//
// A [Spec] is read from YAML by [Load] or built in Go, changed by [Spec.Set], and fitted to a
// pipeline by [Spec.Resolve]. [Spec.DecodeParams] and [Spec.DecodeResource] then fill the
// pipeline's own types. Each of them reports all its problems at once, with the line or override
// that caused each.
package spec

import "time"

// A Spec is the settings of one run. The zero value is valid, and a zero field means its default.
type Spec struct {
	// ID names the run's state, and on Kafka its group and its own topics. The default is the pipeline's name.
	ID        string            `yaml:"id"`
	Sources   map[string]Source `yaml:"sources"`
	Sinks     map[string]Sink   `yaml:"sinks"`
	Steps     map[string]Step   `yaml:"steps"`
	Resources map[string]Values `yaml:"resources"`
	Runtime   Runtime           `yaml:"runtime"`
	Kafka     Kafka             `yaml:"kafka"`

	// written is what the file and the overrides said, kept for the errors that can only be found
	// once the pipeline is known.
	written *node
}

// Source is the settings of one source.
type Source struct {
	// From is a file, a glob, "-" for standard input, or "kafka:" and a topic.
	From string `yaml:"from"`
	// Start is where a topic is first read from: oldest, which is the default, newest or an RFC 3339 time.
	Start string `yaml:"start"`
	// Codec names a codec to use in place of the pipeline's, whatever the file's name says.
	Codec string `yaml:"codec"`
	// TimeFormat is how JSON and CSV spell times: a layout of package time, unix, unix_ms, unix_us or unix_ns.
	TimeFormat string `yaml:"time_format"`
	// TimeZone is the zone of the times in JSON and CSV that name none. Default UTC.
	TimeZone string `yaml:"time_zone"`
	// DecimalComma says that CSV cells have 1,5 for one and a half.
	DecimalComma bool `yaml:"decimal_comma"`
	// MaxDelay is how far the watermark trails the newest event time. Without it, time stands
	// still until the source ends.
	MaxDelay *time.Duration `yaml:"max_delay"`
	// MaxAhead is how far past the clock an event time may be where MaxDelay is set. Default 1 h.
	MaxAhead time.Duration `yaml:"max_ahead" default:"1h"`
	// IdleAfter lets a partition that has been caught up for so long stop holding time back.
	IdleAfter time.Duration `yaml:"idle_after"`
	// AdvanceWhenIdle lets the watermark follow the clock, less MaxDelay, while all are idle.
	AdvanceWhenIdle bool `yaml:"advance_when_idle"`
	// Finite makes this source end at its present end, even if the others are followed.
	Finite bool `yaml:"finite"`
	// AllowUndecodable goes on when a file looks like the wrong one for its codec.
	AllowUndecodable bool `yaml:"allow_undecodable"`
	// AllowMissing goes on when a partition that was being read is gone.
	AllowMissing bool `yaml:"allow_missing"`
}

// Sink is the settings of one sink.
type Sink struct {
	// Inputs names what feeds a sink that the pipeline registers, as a step's do.
	Inputs []string `yaml:"inputs"`
	// To is a file, "-" for standard output, "kafka:" and a topic, or "discard:".
	To string `yaml:"to"`
	// Codec names a codec to use in place of the pipeline's, whatever the file's name says.
	Codec string `yaml:"codec"`
}

// Step is the settings of one step.
type Step struct {
	Params Values `yaml:"params"`
	// State holds the settings of the step's states, by their names.
	State   map[string]State `yaml:"state"`
	Visitor Visitor          `yaml:"visitor"`

	// Function names one that the pipeline registers, and makes the spec add this step.
	Function string `yaml:"function"`
	// Inputs names the registered sources and streams, and the other such steps, that feed it.
	Inputs []string `yaml:"inputs"`
}

// State is the settings of one state.
type State struct {
	// Codec names the codec of its values, in place of the one that the pipeline gives.
	Codec string `yaml:"codec"`
	// Table is where external state lives, as a postgres:// URL. Without it, that is the ordinary store.
	Table string `yaml:"table"`
}

// Visitor is the settings of a step's key visitor.
type Visitor struct {
	// Period is how long a pass takes, in place of what the pipeline says.
	Period time.Duration `yaml:"period"`
	// Endless keeps the passes, and the run, going after the input has ended, until it is told to complete.
	Endless bool `yaml:"endless"`
}

// Values are parameters whose type only the pipeline knows. In Go code, a value can have the type
// of its field or be spelled as in a file: time.Second or "1s".
type Values map[string]any

// Runtime is the settings of the engine.
type Runtime struct {
	// Tasks is how many tasks each stage is split into. The default is one per core, and the most
	// is 256. On Kafka it follows the sources' partitions, and cannot change after the first start.
	Tasks int `yaml:"tasks" max:"256"`
	// StateBudget is the memory that cached state and timers may take. Default 256 MiB.
	StateBudget Bytes `yaml:"state_budget" default:"256MiB"`
	// Epoch is the time between commits under load. Default 1 s, and on Kafka 100 ms.
	Epoch time.Duration `yaml:"epoch" default:"1s"`
	// IdleEpoch is the time between commits once the input is caught up. Default 100 ms.
	IdleEpoch time.Duration `yaml:"idle_epoch" default:"100ms"`
	// EpochBytes is how much output an epoch may hold before it commits early. Default 64 MiB,
	// and on Kafka 8 MiB.
	EpochBytes Bytes `yaml:"epoch_bytes" default:"64MiB"`
	// EpochRecords is how many records an epoch may read. The default is no limit.
	EpochRecords int `yaml:"epoch_records"`
	// StopTimeout is how long a stop waits for the last commit. Default 30 s.
	StopTimeout time.Duration `yaml:"stop_timeout" default:"30s"`
	// HangTimeout is how long a function may take over one batch before the run fails. Default 5 min.
	HangTimeout time.Duration `yaml:"hang_timeout" default:"5m"`
}
