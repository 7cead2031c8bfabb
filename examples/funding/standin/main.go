// Standin is a funding service with made-up amounts, for trying the example out.
package main

import (
	"flag"
	"fmt"
	"log"
	"net/http"
	"sync/atomic"
)

var amounts = map[string]int{"c1": 1200, "c2": 560_000, "c4": 75, "r&d/east": 9000}

func main() {
	address := flag.String("listen", "127.0.0.1:8080", "where to listen")
	flag.Parse()
	var requests atomic.Int64
	http.HandleFunc("GET /funding/{id}", func(w http.ResponseWriter, r *http.Request) {
		amount, isKnown := amounts[r.PathValue("id")]
		switch {
		case requests.Add(1)%4 == 0:
			http.Error(w, "busy", http.StatusTooManyRequests)
		case !isKnown:
			http.NotFound(w, r)
		default:
			_, _ = fmt.Fprintf(w, `{"amount":%d}`, amount)
		}
	})
	log.Fatal(http.ListenAndServe(*address, nil))
}
