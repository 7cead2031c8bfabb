package e2e

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/weirstream/weir/internal/testkit"
)

// specArguments returns the flags that give a command the spec, as it is in this test.
func (c *Cluster) specArguments(settings *testkit.Settings) []string {
	arguments := []string{"--brokers", c.topics.kafka.List()}
	if settings.SpecPath != "" {
		arguments = append(arguments, "--spec", settings.SpecPath)
	}
	set := func(path string, value any) { arguments = append(arguments, "--set", fmt.Sprint(path, "=", value)) }
	for _, override := range forTestBrokers(settings) {
		set(override[0], override[1])
	}
	if c.schedule.epochRecords > 0 {
		set("runtime.epoch_records", c.schedule.epochRecords)
		set("kafka.session_timeout", faultTimeout)
		set("kafka.transaction_timeout", faultTimeout)
	}
	for _, override := range settings.Overrides {
		set(override[0], override[1])
	}
	set("id", c.ID())
	return arguments
}

// forTestBrokers returns the overrides that undo what a spec file says of production's brokers and tables.
func forTestBrokers(settings *testkit.Settings) (overrides [][2]string) {
	file, err := testkit.Settings{Spec: settings.Spec}.LoadSpec()
	if err != nil {
		return nil // the worker will say what is wrong
	}
	for _, name := range slices.Sorted(maps.Keys(file.Sources)) {
		if file.Sources[name].Start != "" { // it could pass over what the test has sent
			overrides = append(overrides, [2]string{"sources." + name + ".start", "oldest"})
		}
	}
	for _, step := range slices.Sorted(maps.Keys(file.Steps)) {
		for _, state := range slices.Sorted(maps.Keys(file.Steps[step].State)) {
			if file.Steps[step].State[state].Table != "" { // a test must not write to production's
				overrides = append(overrides, [2]string{"steps." + step + ".state." + state + ".table", ""})
			}
		}
	}
	if file.Kafka.Replication != 0 {
		overrides = append(overrides, [2]string{"kafka.replication", "0"})
	}
	// No other broker should see production's logins.
	for _, group := range []struct {
		path   string
		values any
	}{{"kafka.tls.", file.Kafka.TLS}, {"kafka.sasl.", file.Kafka.SASL}} {
		for field, value := range reflect.ValueOf(group.values).Fields() {
			switch path := group.path + field.Tag.Get("yaml"); {
			case value.IsZero():
			case value.Kind() == reflect.Bool:
				overrides = append(overrides, [2]string{path, "false"})
			default:
				overrides = append(overrides, [2]string{path, ""})
			}
		}
	}
	return overrides
}
