package main

import (
	"context"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/weirstream/weir/bench/workload"
)

// A peer is an engine that Weir is compared with.
type peer struct {
	name string
	// module is its folder in peers.
	module string
	// heapMiB is enough at the default scale.
	heapMiB int
	// isThrifty lets the heap start small, because the peer's memory is compared too.
	isThrifty bool
}

var (
	flinkOnHeap    = &peer{name: "Flink, heap", module: "flink", heapMiB: 3072}
	flinkOnRocksDB = &peer{name: "Flink, RocksDB", module: "flink", heapMiB: 1024}
	kafkaStreams   = &peer{name: "Kafka Streams", module: "streams", heapMiB: 512, isThrifty: true}
	testDriver     = &peer{name: "TopologyTestDriver", module: "streams", heapMiB: 1024}
)

func (p *peer) javaOptions(scale float64) []string {
	options := []string{
		"-XX:+UseParallelGC", fmt.Sprint("-XX:ActiveProcessorCount=", cores()), "-Djava.net.preferIPv4Stack=true",
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=error",
	}
	if p.isThrifty {
		return append(options, "-Xms64m", fmt.Sprintf("-Xmx%.0fm", float64(p.heapMiB)*max(scale, 1)))
	}
	return append(options, fmt.Sprintf("-Xms%dm", p.heapMiB), fmt.Sprintf("-Xmx%dm", p.heapMiB), "-XX:NewRatio=1")
}

func (h *harness) javaCommand(r row) (commandFor, error) {
	libraries, err := os.ReadFile(filepath.Join(h.builtPeers, r.peer.module, "target", "classpath"))
	if err != nil {
		return nil, err
	}
	classPath := filepath.Join(h.builtPeers, r.peer.module, "target", "classes") + string(os.PathListSeparator) + string(libraries)

	warmUpInput := ""
	if warmUp := r.job; warmUp.Kind == workload.Lines {
		warmUp.Records = r.warmUp
		if warmUpInput, err = h.requests(warmUp, r.files); err != nil {
			return nil, err
		}
	}
	java := "java"
	if home := os.Getenv("JAVA_HOME"); home != "" {
		java = filepath.Join(home, "bin", java)
	}
	return func(ctx context.Context, job workload.Job) (*exec.Cmd, error) {
		args := append(r.peer.javaOptions(h.scale), h.javaOptions...)
		args = append(args, "-Djava.io.tmpdir="+job.Dir, "bench."+r.peer.module+".Main")
		for name, value := range map[string]any{
			"kind": job.Kind, "records": job.Records, "keys": job.Keys, "seed": job.Seed, "skewed": job.Skewed,
			"repeats": job.Repeats, "dir": job.Dir, "input": job.Input, "cores": cores(),
			"warm_up": r.warmUp, "warm_up_input": warmUpInput,
			"id": job.ID, "broker": job.Broker, "workers": job.Workers, "partitions": partitions(),
			"span_millis": job.Span().Milliseconds() + 1, "paced": r.pace > 0,
		} {
			args = append(args, fmt.Sprintf("%s=%v", name, value))
		}
		for _, setting := range h.peerSettings {
			args = append(args, "set."+setting)
		}
		command := exec.CommandContext(ctx, java, args...)
		command.Dir, command.Env = job.Dir, append(os.Environ(), "CLASSPATH="+classPath)
		return command, nil
	}, nil
}

//go:embed peers/pom.xml peers/*/pom.xml peers/*/src
var peerSources embed.FS

// buildPeers builds a copy of the sources in the user's cache, once for each version of them.
func (h *harness) buildPeers(ctx context.Context) (string, error) {
	version := sha256.New()
	err := fs.WalkDir(peerSources, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := peerSources.ReadFile(path)
		_, _ = fmt.Fprintf(version, "%s %d %s", path, len(content), content)
		return err
	})
	cache, errCache := os.UserCacheDir()
	if err := errors.Join(err, errCache); err != nil {
		return "", err
	}
	root := filepath.Join(cache, "weir", fmt.Sprintf("bench-%x", version.Sum(nil)[:8]))
	dir, stamp := filepath.Join(root, "peers"), filepath.Join(root, "built")
	if _, err := os.Stat(stamp); err == nil {
		return dir, nil
	}

	h.say("building the peers in %s", dir)
	if err := errors.Join(os.RemoveAll(root), os.CopyFS(root, peerSources)); err != nil {
		return "", err
	}
	maven := exec.CommandContext(ctx, "mvn", "--batch-mode", "--quiet", "compile")
	maven.Dir = dir
	if printed, err := maven.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, strings.TrimSpace(string(printed)))
	}
	return dir, os.WriteFile(stamp, nil, 0o666)
}
