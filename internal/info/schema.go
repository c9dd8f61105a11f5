package info

import (
	"slices"
	"strconv"
	"strings"

	"gridgate/internal/info/directory"
)

// schema goes by the shape of GLUE's names, so that a filter on one that is not published is false, as it is
// at any other site, and its negation true.
var schema = directory.Schema{Rule: ruleOf, Class: classOf}

// integerEndings end the names of GLUE's whole numbers.
var integerEndings = []string{
	"jobs", "slots", "cpus", "size", "available", "versionmajor", "versionminor", "priority", "perjob", "instances",
	"walltime", "clocktime", "cputime", "responsetime", "waitingtime", "speed", "memory", "si00", "sf00",
}

func ruleOf(name string) directory.Rule {
	switch {
	case name == "o", name == "mds-vo-name":
		return directory.IgnoreCase
	case !strings.HasPrefix(name, "glue"):
		return directory.Unknown
	case slices.ContainsFunc(integerEndings, func(ending string) bool { return strings.HasSuffix(name, ending) }):
		return directory.Integer
	case strings.HasPrefix(name, "glue2"):
		return directory.ExactCase
	}
	return directory.IgnoreCaseASCII
}

func classOf(name string) string {
	switch {
	case name == "mdsvo":
		return "mds"
	case name == "mds", name == "organization", strings.HasPrefix(name, "glue"):
		return name
	}
	return ""
}

// entry takes its classes with spaces between them. They include every superclass.
func entry(classes string, attributes ...directory.Attribute) directory.Entry {
	return directory.Entry{Classes: strings.Fields(classes), Attributes: attributes}
}

func above(parent directory.Entry, children ...directory.Entry) directory.Entry {
	parent.Children = children
	return parent
}

func text(name string, values ...string) directory.Attribute {
	return directory.Attribute{Name: name, Values: values}
}

func number(name string, value int) directory.Attribute { return text(name, strconv.Itoa(value)) }

// known is left out where it is zero.
func known(name string, value int) directory.Attribute {
	if value == 0 {
		return text(name)
	}
	return number(name, value)
}

// ascii fits a name into GLUE 1.3, which has no other characters.
func ascii(name string) string {
	quoted := strconv.QuoteToASCII(name)
	return strings.NewReplacer(`\"`, `"`, `\\`, `\`).Replace(quoted[1 : len(quoted)-1])
}
