// Worker runs the test pipeline that its environment names.
package main

import (
	"log"
	"os"

	"github.com/weirstream/weir/app"
	"github.com/weirstream/weir/internal/clustertest"
)

func main() {
	name := os.Getenv(clustertest.Choice)
	if clustertest.Pipelines[name] == nil {
		log.Fatalf("%s=%q names no pipeline", clustertest.Choice, name)
	}
	app.Main(name, clustertest.Pipelines[name])
}
