package host

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"strings"
)

// noticeMark starts what the launcher itself writes, which is one line of JSON.
const noticeMark = "\x1eweir"

// A notice is the port that is served, the reason why none will be, or a record of Python's log.
type notice struct {
	Port    int
	Failure string

	Level        int
	Logger, Text string
}

// Python's levels are 10, 20, 30 and 40 where slog's are -4, 0, 4 and 8.
func slogLevel(python int) slog.Level { return slog.Level((python - 20) * 4 / 10) }

func pythonLevel(logger *slog.Logger) int {
	if logger.Enabled(context.Background(), slog.LevelDebug) {
		return 10
	}
	return 20
}

// relay passes all that the process writes to the log, until that ends.
func (p *process) relay(output io.Reader) {
	const longestLine = 256 << 10 // which the longest notice fits in
	lines := bufio.NewReaderSize(output, longestLine)
	for {
		line, _, err := lines.ReadLine()
		if err != nil {
			return
		}
		printed, encoded, isNotice := bytes.Cut(line, []byte(noticeMark))
		var n notice
		if isNotice && json.Unmarshal(encoded, &n) != nil {
			printed, isNotice = line, false
		}
		if len(printed) > 0 {
			p.printed(string(printed))
		}
		if isNotice {
			p.noticed(n)
		}
	}
}

func (p *process) printed(line string) {
	const keptLines, keptBytes = 20, 500
	p.logger.Load().Info(line, "python", "output")
	p.lastLines = append(p.lastLines[max(0, len(p.lastLines)-keptLines+1):], line[:min(len(line), keptBytes)])
}

func (p *process) noticed(n notice) {
	switch {
	case n.Port != 0:
		select {
		case p.port <- n.Port:
		default:
		}
	case n.Failure != "":
		p.failure = n.Failure
	default:
		p.logger.Load().Log(context.Background(), slogLevel(n.Level), n.Text, "python", n.Logger)
	}
}

// epitaph says how a process that has ended did so.
func (p *process) epitaph() string {
	if p.failure != "" {
		return p.failure
	}
	how := "it ended with " + p.command.ProcessState.String()
	if len(p.lastLines) > 0 {
		how += ", and last wrote:\n" + strings.Join(p.lastLines, "\n")
	}
	return how
}
