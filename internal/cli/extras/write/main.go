// Command write is how `make dist` calls extras.Write.
package main

import (
	"log"
	"os"

	"gridgate/internal/cli/extras"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: write DIR")
	}
	if err := extras.Write(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}
