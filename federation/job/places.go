package job

import (
	"iter"
	"maps"
	"slices"
	"strings"
)

// Markers for the directories that are known only once a job is placed. They are built on NUL, which no
// argument, variable or path can hold, so users' text is never taken for one.
const (
	// HomeDir is the job's HOME and the start of a relative working directory.
	HomeDir = "\x00home\x00"
	// SessionDir is the job's session directory. It differs from HomeDir only under Spec.StartInHome.
	SessionDir = "\x00session\x00"
)

// Places gives the markers their values on one host.
type Places struct{ Home, Session string }

// Expand replaces the markers in text.
func (p Places) Expand(text string) string {
	if !strings.Contains(text, "\x00") {
		return text
	}
	return strings.NewReplacer(HomeDir, p.Home, SessionDir, p.Session).Replace(text)
}

// Expand returns a copy of s with its markers replaced.
func (s *Spec) Expand(p Places) Spec { return s.replaced(p.Expand) }

func (s *Spec) replaced(replace func(string) string) Spec {
	out := *s
	out.Arguments, out.CleanUp = slices.Clone(s.Arguments), slices.Clone(s.CleanUp)
	out.StageIn, out.StageOut = slices.Clone(s.StageIn), slices.Clone(s.StageOut)
	out.Environment = maps.Clone(s.Environment)
	for _, text := range out.markable() {
		*text = replace(*text)
	}
	for name, value := range out.Environment {
		out.Environment[name] = replace(value)
	}
	return out
}

// markable yields each text that may hold a marker, with its field's name. Variables are left to the caller.
func (s *Spec) markable() iter.Seq2[string, *string] {
	return func(yield func(string, *string) bool) {
		more := true
		visit := func(field string, text *string) { more = more && yield(field, text) }
		visit("executable", &s.Executable)
		visit("directory", &s.Directory)
		visit("scratch", &s.Scratch)
		visit("stdin", &s.Stdin)
		visit("stdout", &s.Stdout)
		visit("stderr", &s.Stderr)
		for i := range s.Arguments {
			visit("arguments", &s.Arguments[i])
		}
		for i := range s.CleanUp {
			visit("clean_up", &s.CleanUp[i])
		}
		for i := range s.StageIn {
			visit("stage_in", &s.StageIn[i].Path)
			visit("stage_in", &s.StageIn[i].URL)
			visit("stage_in", &s.StageIn[i].SentAs)
		}
		for i := range s.StageOut {
			visit("stage_out", &s.StageOut[i].Path)
			visit("stage_out", &s.StageOut[i].URL)
		}
	}
}

// Readable spells the markers as ${HOME} and ${SESSION}, for people.
var Readable = Places{Home: "${HOME}", Session: "${SESSION}"}
