package federation_test

import (
	"testing"

	"gridgate/federation/job"
	"gridgate/internal/testenv"
)

// BenchmarkHotPaths counts what the core and the store allocate for each thing that clients ask most.
func BenchmarkHotPaths(b *testing.B) {
	s := crowded(b, 1000)
	id := s.Accept(program(1))
	for name, do := range map[string]func(*testing.B){
		"submit": func(b *testing.B) { crowd(b, s, b.N) },
		"status": func(b *testing.B) {
			for range b.N {
				if testenv.Must(s.Job(b.Context(), s.Alice, id)).State != job.Waiting {
					b.Fatal("the job has moved on")
				}
			}
		},
		"slots": func(b *testing.B) {
			for range b.N {
				s.Slots()
			}
		},
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			do(b)
		})
	}
}
