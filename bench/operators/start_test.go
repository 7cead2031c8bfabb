package operators

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// BenchmarkStart runs the built wordcount program on ten lines, from its start to its exit.
func BenchmarkStart(b *testing.B) {
	dir := b.TempDir()
	program, input := filepath.Join(dir, "wordcount.exe"), filepath.Join(dir, "lines.txt")
	execute := func(b *testing.B, command ...string) {
		if output, err := exec.CommandContext(b.Context(), command[0], command[1:]...).CombinedOutput(); err != nil {
			b.Fatalf("%v\n%s", err, output)
		}
	}
	add := func(b *testing.B, lines string) {
		file, err := os.OpenFile(input, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
		if err == nil {
			_, err = file.WriteString(lines)
		}
		if err != nil || file.Close() != nil {
			b.Fatalf("cannot write %s: %v", input, err)
		}
	}
	ten := strings.Repeat("w1 w22 w333\n", 10)
	execute(b, "go", "build", "-o", program, "../../examples/wordcount")
	add(b, ten)
	b.Run("temporary", func(b *testing.B) {
		for b.Loop() {
			execute(b, program, "run", "--source", "lines="+input)
		}
	})
	b.Run("durable", func(b *testing.B) {
		for b.Loop() {
			state := b.TempDir()
			execute(b, program, "run", "--source", "lines="+input, "--state", state, "--sink", "counts="+filepath.Join(state, "counts.jsonl"))
		}
	})
	goOn, keys := []string{program, "run", "--source", "lines=" + input, "--state", b.TempDir(), "--sink", "counts=discard:", "--until", "caught-up"}, 0
	for _, size := range []int{500_000, 5_000_000} {
		b.Run(fmt.Sprint("restart-on-", size, "-keys"), func(b *testing.B) {
			var words []byte
			for ; keys < size; keys++ {
				words = fmt.Appendf(words, "w%d\n", keys)
			}
			add(b, string(words))
			execute(b, goOn...)
			for b.Loop() {
				add(b, ten)
				execute(b, goOn...)
			}
		})
	}
}
