package jdd

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/beevik/etree"

	"gridgate/soap"
	"gridgate/soap/wsrf"
)

// IsRoot reports whether e starts a description. Files that people write have no namespace.
func IsRoot(e *etree.Element) bool { return e.Tag == "job" || e.Tag == "multiJob" }

// Read reads a job, or each job of a multiJob, with its elements in any order. Every error is an *Error.
func Read(root *etree.Element) ([]Job, error) {
	if !IsRoot(root) {
		return nil, &Error{root.Tag, "is neither job nor multiJob"}
	}
	if root.Tag == "job" {
		j, err := readJob(root.ChildElements())
		return []Job{j}, err
	}
	var jobs []Job
	for _, e := range root.SelectElements("job") {
		// A multiJob's own elements are its jobs' defaults, but for the factory that it was sent to.
		parts := e.ChildElements()
		for inherited := range root.ChildElementsSeq() {
			if inherited.Tag != "job" && inherited.Tag != "factoryEndpoint" && e.SelectElement(inherited.Tag) == nil {
				parts = append(parts, inherited)
			}
		}
		j, err := readJob(parts)
		if err != nil {
			return nil, err
		}
		jobs = append(jobs, j)
	}
	if len(jobs) == 0 {
		return nil, &Error{root.Tag, "holds no job"}
	}
	return jobs, nil
}

var repeated = []string{"argument", "environment", "libraryPath"}

func readJob(parts []*etree.Element) (j Job, err error) {
	seen := map[string]bool{}
	for _, e := range parts {
		if seen[e.Tag] && !slices.Contains(repeated, e.Tag) {
			return j, &Error{e.Tag, "is given twice"}
		}
		seen[e.Tag] = true
		if err := j.read(e); err != nil {
			return j, err
		}
	}
	return j, nil
}

func (j *Job) read(e *etree.Element) (err error) {
	switch e.Tag {
	case "factoryEndpoint":
		j.Factory = wsrf.ReadReference(e)
	case "jobCredentialEndpoint":
		j.Credential = wsrf.ReadReference(e)
	case "stagingCredentialEndpoint":
		j.offerCredential(e)
	case "localUserId":
		j.LocalUserID = soap.Text(e)
	case "holdState":
		j.HoldState = soap.Text(e)
	case "environment":
		if e.SelectElement("name") == nil {
			return &Error{e.Tag, "needs a name and a value, each in an element"}
		}
		j.Environment = append(j.Environment, Variable{soap.Text(e.SelectElement("name")), e.SelectElement("value").NotNil().Text()})
		return onlyChildren(e, "name", "value")
	case "fileStageIn":
		j.StageIn, err = j.readTransfers(e)
	case "fileStageOut":
		j.StageOut, err = j.readTransfers(e)
	case "fileCleanUp":
		for _, deletion := range e.SelectElements("deletion") {
			j.CleanUp = append(j.CleanUp, soap.Text(deletion.SelectElement("file")))
		}
		return onlyChildren(e, append([]string{"deletion", "deleteOptions"}, transferHints...)...)
	case "extensions":
		j.Extensions = e.ChildElements()
	default:
		return j.readSimple(e)
	}
	return err
}

func (j *Job) offerCredential(e *etree.Element) {
	if j.Credential.Address == "" {
		j.Credential = wsrf.ReadReference(e)
	}
}

func (j *Job) readSimple(e *etree.Element) error {
	simples := j.simples()
	i := slices.IndexFunc(simples, func(s simple) bool { return strings.EqualFold(s.name, e.Tag) })
	switch text := soap.Text(e); {
	case i < 0:
		return &Error{e.Tag, "is not an element of a WS-GRAM job"}
	case simples[i].name != e.Tag:
		return &Error{e.Tag, "must be spelt " + simples[i].name}
	case len(e.ChildElements()) > 0:
		return &Error{e.Tag, "takes a text, and holds elements"}
	case e.Tag == "argument":
		j.Arguments = append(j.Arguments, e.Text())
	case e.Tag == "libraryPath":
		j.LibraryPaths = append(j.LibraryPaths, text)
	case simples[i].text != nil:
		*simples[i].text = text
	case text != "":
		number, err := strconv.ParseInt(strings.TrimSuffix(text, ".0"), 10, 64)
		if err != nil || number < 0 || number > math.MaxInt32 || (number == 0 && e.Tag == "count") {
			return &Error{e.Tag, fmt.Sprintf("is %.40q, and must be a whole number above zero", text)}
		}
		*simples[i].number = number
	}
	return nil
}

// transferHints tune RFT, and ask for nothing that the result would show.
var transferHints = []string{"concurrency", "maxAttempts", "finishBy", "transferCredentialEndpoint", "rftOptions", "allOrNone"}

func (j *Job) readTransfers(request *etree.Element) (transfers []Transfer, err error) {
	j.offerCredential(request.SelectElement("transferCredentialEndpoint"))
	for _, e := range request.SelectElements("transfer") {
		t := Transfer{soap.Text(e.SelectElement("sourceUrl")), soap.Text(e.SelectElement("destinationUrl"))}
		if t.Source == "" || t.Destination == "" {
			return nil, &Error{request.Tag, "has a transfer without both a sourceUrl and a destinationUrl"}
		}
		transfers = append(transfers, t)
	}
	return transfers, onlyChildren(request, append([]string{"transfer"}, transferHints...)...)
}

func onlyChildren(parent *etree.Element, known ...string) error {
	for e := range parent.ChildElementsSeq() {
		if !slices.Contains(known, e.Tag) {
			return &Error{e.Tag, "does not belong in " + parent.Tag}
		}
	}
	return nil
}
