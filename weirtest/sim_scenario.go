package weirtest

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/zeebo/xxh3"

	"github.com/weirstream/weir/connect"
)

// A scenario is all that decides a run. Its zero seed is the calm run.
type scenario struct {
	Seed    uint64      `json:"seed"`
	Records []simRecord `json:"records"`
	// Spared has a bit for each of the faults that the seed draws, in order, that does not strike.
	Spared uint64 `json:"spared,omitzero"`
	// SameTasks keeps the number of tasks through every restart.
	SameTasks bool `json:"same_tasks,omitzero"`
	isSaved   bool
}

// A simRecord is an encoded record of a source.
type simRecord struct {
	Source    string           `json:"source"`
	Partition int              `json:"partition"`
	Value     []byte           `json:"value"`
	Key       []byte           `json:"key,omitzero"`
	Time      time.Time        `json:"time,omitzero"`
	Headers   []connect.Header `json:"headers,omitzero"`
	Tombstone bool             `json:"tombstone,omitzero"`
}

func (s *source) records() (all []simRecord) {
	for partition, l := range s.logs {
		for i := 0; l != nil && i < len(l.entries); i++ {
			record := connect.Record{Value: l.entries[i].value}
			if detail := l.entries[i].detail; detail != nil {
				record = detail.record
			}
			all = append(all, simRecord{s.name, partition, record.Value, record.Key, record.Time, record.Headers, record.Tombstone})
		}
	}
	return all
}

func (s *simulation) everyRecord() (all []simRecord) {
	for _, name := range slices.Sorted(maps.Keys(s.given.sources)) {
		all = append(all, s.given.sources[name].records()...)
	}
	return all
}

// sourcesOf returns ended sources that hold some records.
func (s *simulation) sourcesOf(records []simRecord) map[string]*source {
	sources := make(map[string]*source, len(s.given.sources))
	for name, given := range s.given.sources {
		sources[name] = &source{name: name, logs: make([]*partitionLog, len(given.logs))}
	}
	for i := range records {
		r := &records[i]
		l := sources[r.Source].log(r.Partition)
		if l.entries == nil {
			l.entries = make([]logEntry, 0, len(records)-i)
		}
		if r.Key == nil && r.Headers == nil && r.Time.IsZero() && !r.Tombstone {
			l.addValue(r.Value)
		} else {
			l.addRecord(connect.Record{Key: r.Key, Value: r.Value, Time: r.Time, Headers: r.Headers, Tombstone: r.Tombstone})
		}
	}
	for _, source := range sources {
		source.end()
	}
	return sources
}

var notInFileNames = regexp.MustCompile(`[^\pL\pN_/-]`)

// savedDir is where the test's failures are kept.
func (s *simulation) savedDir() string {
	return filepath.Join("testdata", "weirtest", notInFileNames.ReplaceAllString(s.t.Name(), "_"))
}

func (s *simulation) save(c scenario) (path string, err error) {
	data, err := json.Marshal(c, jsontext.WithIndent("\t"))
	if err == nil {
		err = os.MkdirAll(s.savedDir(), 0o777)
	}
	if err != nil {
		return "", err
	}
	path = filepath.Join(s.savedDir(), fmt.Sprintf("%016x.json", xxh3.Hash(data)))
	return path, os.WriteFile(path, append(data, '\n'), 0o666)
}

// loadSaved fails the test for a file that it cannot replay, since passing over it would hide that.
func (s *simulation) loadSaved() (saved []scenario) {
	s.t.Helper()
	entries, err := os.ReadDir(s.savedDir())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		s.t.Fatalf("cannot read the saved failures: %v", err)
	}
	for _, entry := range entries {
		path := filepath.Join(s.savedDir(), entry.Name())
		if filepath.Ext(path) != ".json" {
			continue
		}
		c := scenario{isSaved: true}
		data, err := os.ReadFile(path)
		if err == nil {
			err = json.Unmarshal(bytes.TrimPrefix(data, byteOrderMark), &c, json.RejectUnknownMembers(true))
		}
		for _, r := range c.Records {
			if given := s.given.sources[r.Source]; err == nil && (given == nil || r.Partition < 0 || r.Partition >= len(given.logs)) {
				err = fmt.Errorf("the pipeline has no source %q with a partition %d", r.Source, r.Partition)
			}
		}
		if err != nil {
			s.t.Fatalf("cannot replay %s: %v; mend or delete it", path, err)
		}
		saved = append(saved, c)
	}
	return saved
}
