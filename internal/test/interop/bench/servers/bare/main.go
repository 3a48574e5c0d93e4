// Bare reads each request and writes fixed bytes: the floor under any server.
package main

import (
	"bufio"
	"flag"
	"io"
	"log"
	"net/http"
	"os"
	"strconv"

	"github.com/tenon/tenon/internal/test/interop/bench/app"
)

func main() {
	stdio := flag.Bool("stdio", false, "serve stdio rather than HTTP")
	path := flag.String("reply", "", "the file that holds the reply")
	flag.Parse()
	reply, err := os.ReadFile(*path)
	if err != nil {
		log.Fatal(err)
	}
	if !*stdio {
		length := strconv.Itoa(len(reply))
		app.Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			w.Header().Set("Content-Type", "application/json")
			if len(reply) > 1024 { // As Tenon does: net/http measures a short body for less.
				w.Header().Set("Content-Length", length)
			}
			_, _ = w.Write(reply)
		}))
	}
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		_, _ = os.Stdout.Write(reply)
	}
}
