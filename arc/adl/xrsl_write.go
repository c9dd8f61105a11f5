package adl

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"gridgate/gram/rsl"
)

type xrslWriter struct{ rsl.Node }

func literals(texts ...string) (values []rsl.Value) {
	for _, text := range texts {
		values = append(values, rsl.Value{Kind: rsl.Literal, Text: text})
	}
	return values
}

func (w *xrslWriter) add(attribute string, values ...rsl.Value) {
	if len(values) > 0 {
		w.Children = append(w.Children, &rsl.Node{Op: rsl.Equal, Attribute: attribute, Values: values})
	}
}

func (w *xrslWriter) text(attribute, text string) {
	if text != "" {
		w.add(attribute, literals(text)...)
	}
}

func (w *xrslWriter) amount(attribute string, amount, unit int64) {
	if amount > 0 {
		w.text(attribute, strconv.FormatInt((amount+unit-1)/unit, 10))
	}
}

// seconds names its unit, so that client and server read it alike.
func (w *xrslWriter) seconds(attribute string, seconds int64) {
	if seconds > 0 {
		w.text(attribute, fmt.Sprint(seconds, " seconds"))
	}
}

// WriteXRSL writes one job as a user would.
func WriteXRSL(d *Description) *rsl.Node {
	w := &xrslWriter{rsl.Node{Op: rsl.And}}
	w.text("jobname", d.Name)
	w.text("executable", d.Executable)
	w.add("arguments", literals(d.Arguments...)...)
	w.text("stdin", d.Stdin)
	w.text("stdout", d.Stdout)
	w.text("stderr", d.Stderr)
	var variables []rsl.Value
	for _, v := range d.Environment {
		variables = append(variables, rsl.Value{Kind: rsl.List, Items: literals(v.Name, v.Value)})
	}
	w.add("environment", variables...)
	for _, runtime := range d.Runtimes {
		if w.add("runtimeenvironment", literals(append([]string{runtime.Name}, runtime.Options...)...)...); runtime.AtLeast {
			w.Children[len(w.Children)-1].Op = rsl.GreaterOrEqual
		}
	}
	w.text("architecture", d.Platform)
	w.text("queue", d.Queue)
	w.amount("count", d.Slots, 1)
	w.amount("countpernode", d.SlotsPerHost, 1)
	if w.amount("gpus", d.GPUs, 1); d.Exclusive {
		w.text("exclusiveexecution", "yes")
	}
	w.amount("memory", d.Memory, megabyte)
	w.amount("disk", d.Disk, megabyte)
	w.seconds("walltime", d.WallTime)
	w.seconds("cputime", d.CPUTime)
	w.files("inputfiles", d.Inputs)
	w.files("outputfiles", d.Outputs)
	w.amount("priority", d.Priority, 1)
	for _, wish := range d.Wishes {
		w.text(strings.ToLower(wish[0]), wish[1])
	}
	if !IsXRSL(&w.Node) {
		w.text("join", "no") // or a reader might take it for Globus's RSL, where count starts copies
	}
	return &w.Node
}

func (w *xrslWriter) files(attribute string, files []File) {
	var entries []rsl.Value
	var executables []string
	for _, file := range files {
		entry := []string{file.Name, strings.TrimPrefix(file.URL, clientFile)}
		for _, name := range slices.Sorted(maps.Keys(file.Options)) {
			entry = append(entry, name+"="+file.Options[name])
		}
		if file.EvenIfFailed {
			entry = append(entry, "preserve=yes")
		}
		if entries = append(entries, rsl.Value{Kind: rsl.List, Items: literals(entry...)}); file.Executable {
			executables = append(executables, file.Name)
		}
	}
	w.add(attribute, entries...)
	w.add("executables", literals(executables...)...)
}
