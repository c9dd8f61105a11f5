package drmaa_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"gridgate/drmaa"
	"gridgate/federation/job"
)

func Example() {
	ctx := context.Background()
	session, err := drmaa.Open(os.Getenv("GATEWAY"), nil) // such as https://gate.example.org:8443
	if err != nil {
		log.Panic(err)
	}
	defer session.Close()

	square := job.Spec{Executable: "expr", Arguments: []string{drmaa.Index, "*", drmaa.Index}, Stdout: "out"}
	ids, err := session.RunBulk(ctx, drmaa.Template{Spec: square}, 1, 3, 1)
	if err != nil {
		log.Panic(err)
	}
	jobs, err := session.Synchronize(ctx, ids...)
	if err != nil {
		log.Panic(err)
	}
	for _, j := range jobs {
		fmt.Print(j.State, ": ")
		if err := session.Output(ctx, j.ID, os.Stdout); err != nil {
			log.Panic(err)
		}
	}
	// Output:
	// finished: 1
	// finished: 4
	// finished: 9
}
