package translators_test

import (
	"testing"

	"gridgate/federation/job"
	"gridgate/internal/testenv"
	"gridgate/soap"
	"gridgate/translators"
)

// BenchmarkRead takes a description from its text to a job, as a front does for each submission.
func BenchmarkRead(b *testing.B) {
	definition, _ := translators.ToJSDL(&job.Spec{Executable: "/bin/echo", Arguments: []string{"hello"}, Stdout: "out"}) // JSDL can say all of it
	for language, text := range map[string][]byte{"JSDL": soap.Marshal(definition), "RSL": []byte("&(executable=/bin/echo)(arguments=hello)(stdout=out)")} {
		b.Run(language, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				testenv.Must(translators.Read(text, translators.RSLOptions{}))
			}
		})
	}
}
